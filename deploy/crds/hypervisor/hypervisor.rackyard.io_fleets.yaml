---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.21.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: fleets.hypervisor.rackyard.io
spec:
  group: hypervisor.rackyard.io
  names:
    categories:
    - rackyard
    kind: Fleet
    listKind: FleetList
    plural: fleets
    singular: fleet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.hosts
      name: Hosts
      type: integer
    - jsonPath: .status.hostsUp
      name: Up
      type: integer
    - jsonPath: .status.hostsEnabled
      name: Enabled
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Fleet is one region of an OpenStack cloud.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: FleetSpec says how to reach one cloud region, and what may
              happen to its hosts.
            properties:
              cloud:
                description: Cloud is the entry of clouds.yaml to use. It may be left
                  out if there is only one.
                maxLength: 253
                type: string
              credentialsRef:
                description: |-
                  CredentialsRef names a Secret with the key `clouds.yaml`, which holds an
                  administrator's password or application credential. The optional key
                  `ca.crt` holds the certificate authority of the cloud's endpoints.
                properties:
                  name:
                    description: name is the name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              discover:
                description: |-
                  Discover makes a Hypervisor for every Nova compute host that has none.
                  Such hosts are adopted as they are: nothing in the cloud changes.
                type: boolean
              failover:
                default: {}
                description: Failover says who recovers the servers of a dead host.
                properties:
                  allowDataLoss:
                    description: AllowDataLoss lets automatic failovers rebuild servers
                      with local disks from their images.
                    type: boolean
                  dataLossProjects:
                    description: DataLossProjects lets automatic failovers do that
                      to the servers of these projects only.
                    items:
                      description: ProjectID is the ID of a Keystone project. A name
                        is refused, since it would match nothing.
                      pattern: ^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$
                      type: string
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: set
                  exclude:
                    description: Exclude picks servers that no Failover evacuates,
                      such as those that another service replaces.
                    properties:
                      metadata:
                        additionalProperties:
                          type: string
                        description: Metadata picks the servers that have any of these
                          keys with its value, in any letter case.
                        maxProperties: 64
                        type: object
                      projects:
                        description: Projects picks all servers of these projects.
                        items:
                          description: ProjectID is the ID of a Keystone project.
                            A name is refused, since it would match nothing.
                          pattern: ^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$
                          type: string
                        maxItems: 1024
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  gracePeriod:
                    default: 2m0s
                    description: GracePeriod is how long a host must be seen dead,
                      without a gap, before an automatic failover.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration of at most 8760h, such
                        as 2m
                      rule: duration(self) > duration('0s') && duration(self) <= duration('8760h')
                  maxDownHosts:
                    default: 2
                    description: |-
                      MaxDownHosts is the most hosts that may be down at once. Above it,
                      automatic failover stops until a person acknowledges the outage.
                    format: int32
                    minimum: 1
                    type: integer
                  mode:
                    default: Manual
                    description: Mode says who decides that a host is dead.
                    enum:
                    - Manual
                    - Automatic
                    - External
                    type: string
                  probePort:
                    description: |-
                      ProbePort is a TCP port, such as 22, on the address that Nova has for each host. Silence there
                      is a second sign of death, beside a BMC that shows the power off and a kubelet that is silent,
                      if the port answered while the host was up.
                      Any answer, even a refusal, shows that the host lives.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  sharedStorage:
                    description: SharedStorage spares Failovers the consent to data
                      loss.
                    properties:
                      aggregates:
                        description: |-
                          Aggregates names host aggregates, each of whose hosts share storage with each other. A server with
                          such a disk is evacuated only within its aggregate. Without any, all hosts share the same storage.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                type: object
              instanceHA:
                description: InstanceHA is the outside service that recovers dead
                  hosts in failover mode External.
                properties:
                  credentialsRef:
                    description: |-
                      CredentialsRef names a Secret with the key `token`, or `username` and
                      `password`, and optionally `ca.crt`.
                    properties:
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    default: 10s
                    description: Timeout bounds each call.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration of at most 8760h, such
                        as 10s
                      rule: duration(self) > duration('0s') && duration(self) <= duration('8760h')
                  url:
                    description: |-
                      URL receives a POST of `{"enabled": true}` or `{"enabled": false}`.
                      `{region}`, `{zone}` and `{hostname}` in it are replaced.
                    maxLength: 2048
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not hold a user name or password; put them in
                        the Secret that credentialsRef names
                      rule: '!self.matches(''^([^/]*//)?[^/]*@'')'
                required:
                - url
                type: object
              limits:
                default: {}
                description: Limits bound how much happens at once.
                properties:
                  maxFailovers:
                    default: 3
                    description: MaxFailovers is how many hosts failovers may hold
                      at once, on top of maxUnavailable.
                    format: int32
                    minimum: 1
                    type: integer
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 3
                    description: |-
                      MaxUnavailable is how many hosts evictions and rollouts may
                      hold at once: a number, or a percentage of the hosts, rounded up.
                      A drained host counts until it is returned to service.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be 0 to 1000000 hosts, or a percentage such as
                        10%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  movesPerDestination:
                    default: 3
                    description: MovesPerDestination is how many migrations may be
                      bound for one host.
                    format: int32
                    minimum: 1
                    type: integer
                  movesPerFleet:
                    default: 30
                    description: MovesPerFleet is how many migrations may be under
                      way in the region, whoever started them.
                    format: int32
                    minimum: 1
                    type: integer
                  movesPerSource:
                    default: 8
                    description: |-
                      MovesPerSource is how many migrations may be leaving one host, queued ones
                      included. Keep it above Nova's max_concurrent_live_migrations, so that Nova is never idle.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              mayReadTenantKeys:
                description: |-
                  MayReadTenantKeys declares that the key manager lets the Fleet's user read the secrets of
                  all projects, which Barbican's default policy does not. Nova fetches the key of a vTPM or an
                  encrypted volume as that user, and a cold migration or evacuation that cannot leaves the
                  server in ERROR. Without this, such moves are not tried.
                type: boolean
              nodes:
                description: Nodes makes a Hypervisor for each selected Kubernetes
                  Node.
                properties:
                  blocker:
                    description: Blocker describes the pod that holds up a Node's
                      drain until the host is empty.
                    properties:
                      image:
                        description: Image must do nothing until it is stopped, as
                          any user. The default is Kubernetes' pause image.
                        maxLength: 512
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are added to the pod, which is not ready
                          until the host is onboarded.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a label has at most 317 characters in its key,
                            and 63 in its value
                          rule: self.all(key, size(key) <= 317 && size(self[key])
                            <= 63)
                    type: object
                  certificate:
                    description: Certificate has cert-manager issue a libvirt certificate
                      for each Node.
                    properties:
                      issuerRef:
                        description: IssuerRef names the issuer that signs them.
                        properties:
                          kind:
                            default: Issuer
                            description: Kind is Issuer, for one in the Fleet's namespace,
                              or ClusterIssuer.
                            enum:
                            - Issuer
                            - ClusterIssuer
                            type: string
                          name:
                            description: Name is the issuer's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - issuerRef
                    type: object
                  copyLabels:
                    description: |-
                      CopyLabels are the keys of Node labels to copy to the Hypervisor, such as that of a
                      rack. The standard labels for host name, zone and region are always copied.
                    items:
                      maxLength: 317
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  evictOnCordon:
                    description: EvictOnCordon drains a host when its Node is cordoned,
                      and returns it when it is uncordoned.
                    type: boolean
                  selector:
                    description: Selector picks the Nodes that are compute hosts of
                      this Fleet.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                required:
                - selector
                type: object
              pollInterval:
                default: 30s
                description: PollInterval is the time between two readings of the
                  cloud.
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 100ms to 8760h, such as 30s
                  rule: duration(self) >= duration('100ms') && duration(self) <= duration('8760h')
              region:
                description: Region overrides the `region_name` of clouds.yaml.
                maxLength: 255
                type: string
              smokeTest:
                description: |-
                  SmokeTest describes the server that proves a new or patched host.
                  Without it, hosts enter service untested.
                properties:
                  bootVolume:
                    description: BootVolume boots the server from a new volume instead
                      of the host's disk.
                    properties:
                      sizeGiB:
                        description: SizeGiB is the volume's size.
                        format: int32
                        minimum: 1
                        type: integer
                      type:
                        description: Type is the name or ID of a volume type.
                        maxLength: 255
                        type: string
                    required:
                    - sizeGiB
                    type: object
                  consoleText:
                    description: |-
                      ConsoleText must appear on the server's console, which proves that the guest
                      came up. Without it the server passes once it is ACTIVE.
                    maxLength: 255
                    type: string
                  flavor:
                    description: Flavor is the name or ID of the server's flavor.
                    maxLength: 255
                    minLength: 1
                    type: string
                  image:
                    description: Image is the name or ID of the image to boot.
                    maxLength: 255
                    minLength: 1
                    type: string
                  network:
                    description: Network is the ID of the network to attach. Without
                      it the server has no network.
                    maxLength: 255
                    type: string
                  timeout:
                    default: 5m0s
                    description: Timeout is how long the server may take to pass.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration of at most 8760h, such
                        as 5m
                      rule: duration(self) > duration('0s') && duration(self) <= duration('8760h')
                required:
                - flavor
                - image
                type: object
            required:
            - credentialsRef
            type: object
            x-kubernetes-validations:
            - message: instanceHA needs failover.mode External, so that two systems
                never both fence
              rule: '!has(self.instanceHA) || self.failover.mode == ''External'''
          status:
            default:
              observedGeneration: -1
            description: FleetStatus is what was last read from the cloud, and who
              holds its hosts.
            properties:
              conditions:
                description: |-
                  conditions holds Ready, Reconciling and Stalled, which follow kstatus,
                  and the kind's own conditions.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              downHosts:
                description: DownHosts has the hosts that are down while failover
                  is in mode Automatic.
                items:
                  description: DownHost is a host that Nova does not hear from.
                  properties:
                    host:
                      description: Host is the name of the compute service.
                      type: string
                    message:
                      description: Message says what automatic failover does about
                        it, or why nothing.
                      type: string
                  required:
                  - host
                  - message
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - host
                x-kubernetes-list-type: map
              hosts:
                description: Hosts is the number of Nova compute hosts.
                format: int32
                type: integer
              hostsEnabled:
                description: HostsEnabled is the number of hosts that accept new servers.
                format: int32
                type: integer
              hostsUp:
                description: HostsUp is the number of hosts whose nova-compute reports
                  in.
                format: int32
                type: integer
              lastHandledReconcileAt:
                description: |-
                  lastHandledReconcileAt is the value of the rackyard.io/reconcile-at
                  annotation that was last acted on.
                maxLength: 256
                type: string
              ledger:
                description: |-
                  Ledger records who holds which host. If it is lost, it is rebuilt from the
                  reasons for which Nova's services are disabled; no host is granted until then.
                properties:
                  holds:
                    description: Holds has one entry for each held host.
                    items:
                      description: Hold gives one holder the sole right to disrupt
                        a host. It never expires.
                      properties:
                        eviction:
                          description: Eviction names the holder's unfinished child
                            Eviction. The holder keeps the host until it ends.
                          maxLength: 253
                          type: string
                        holder:
                          description: Holder has the host.
                          properties:
                            kind:
                              description: Kind is the sort of work.
                              enum:
                              - Eviction
                              - HypervisorRollout
                              - Failover
                              - Onboarding
                              type: string
                            name:
                              description: |-
                                Name is that of the Eviction, HypervisorRollout or Failover.
                                For Onboarding it is that of the Hypervisor.
                              maxLength: 253
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        host:
                          description: Host is the name of the Nova compute service.
                          maxLength: 255
                          type: string
                        rebootDeadline:
                          description: RebootDeadline is the end of a planned reboot.
                            No failover takes the host before then.
                          format: date-time
                          type: string
                        startTime:
                          description: StartTime is when the holder took the host.
                          format: date-time
                          type: string
                        takenFrom:
                          description: TakenFrom is the previous holder, if a failover
                            pre-empted it.
                          properties:
                            kind:
                              description: Kind is the sort of work.
                              enum:
                              - Eviction
                              - HypervisorRollout
                              - Failover
                              - Onboarding
                              type: string
                            name:
                              description: |-
                                Name is that of the Eviction, HypervisorRollout or Failover.
                                For Onboarding it is that of the Hypervisor.
                              maxLength: 253
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                      required:
                      - holder
                      - host
                      - startTime
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-map-keys:
                    - host
                    x-kubernetes-list-type: map
                type: object
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that the status describes,
                  or -1 before the first reconciliation.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
