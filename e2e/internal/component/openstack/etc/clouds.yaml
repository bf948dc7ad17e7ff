clouds:
{{- range .Logins}}
  {{.Cloud}}:
    region_name: RegionOne
    auth:
      auth_url: {{$.AuthURL}}
      username: {{.User}}
      password: {{$.Password}}
      project_name: {{.Project}}
      user_domain_name: Default
      project_domain_name: Default
{{- end}}
