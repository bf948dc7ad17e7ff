apiVersion: heat.rackyard.io/v1beta1
kind: Heat
metadata:
  name: heat
spec:
  apiTimeout: 60
  containerImage: localhost/rackyard/heat:zed
  database:
    adminCredentialsRef:
      name: database-admin
    credentialsRef:
      name: database
  dbPurge:
    age: 30
    schedule: 1 0 * * *
  enginePurge:
    schedule: 31 * * * *
  heatAPI:
    replicas: 1
    terminationGracePeriodSeconds: 30
    workers: 1
  heatCfnAPI:
    replicas: 1
    terminationGracePeriodSeconds: 30
    workers: 1
  heatEngine:
    replicas: 1
    terminationGracePeriodSeconds: 30
    workers: 1
  imageProfile: Debian
  keystone:
    cloud: openstack
    credentialsRef:
      name: keystone
    region: RegionOne
    serviceProject: service
  messagingBus:
    credentialsRef:
      name: broker
  passwordSelectors:
    authEncryptionKey: HeatAuthEncryptionKey
    service: HeatPassword
    stackDomainAdminPassword: HeatStackDomainAdminPassword
  release: Zed
  runAsUser: 106
  serviceUser: demo-heat
  stackDomain:
    adminUser: heat_stack_domain_admin
    name: demo-heat
status:
  conditions:
  - lastTransitionTime: "2026-12-25T14:53:17Z"
    message: Heat Zed answers through a live engine. Guests outside the cluster can't
      signal it until both APIs have a publicURL
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  database: 10.200.0.1:3306/demo-heat
  heatApiReadyCount: 1
  heatCfnApiReadyCount: 1
  heatEngineReadyCount: 1
  messagingBus: 10.200.0.1:5672/demo-heat
  observedGeneration: 1
  publicURL: http://heat-api-public.demo-heat.svc:8004
  release: Zed
