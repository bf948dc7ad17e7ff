---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.21.0
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: hypervisors.hypervisor.rackyard.io
spec:
  group: hypervisor.rackyard.io
  names:
    categories:
    - rackyard
    kind: Hypervisor
    listKind: HypervisorList
    plural: hypervisors
    shortNames:
    - hv
    singular: hypervisor
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.fleetRef.name
      name: Fleet
      priority: 1
      type: string
    - jsonPath: .status.zone
      name: Zone
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.enabled
      name: Enabled
      type: boolean
    - jsonPath: .status.servers
      name: Servers
      type: integer
    - jsonPath: .status.heldBy
      name: Held By
      type: string
    - jsonPath: .status.conditions[?(@.type=="Fenceable")].status
      name: Fenceable
      type: string
    - jsonPath: .status.conditions[?(@.type=="Patchable")].status
      name: Patchable
      type: string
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
        description: Hypervisor is one Nova compute host. Deleting it never decommissions
          the host.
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
            description: HypervisorSpec names a Nova compute host and says how it
              should be.
            properties:
              aggregates:
                description: |-
                  Aggregates are host aggregates that the host belongs to. Missing ones are
                  created. Memberships that others added are left alone.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              bareMetalNodeAttested:
                description: |-
                  BareMetalNodeAttested vouches that the BareMetalNode is this host, where its BMC does not
                  report the host's name. If that is wrong, a reboot or a fence hits another server.
                  It lapses when the node's hardware changes.
                type: boolean
              bareMetalNodeRef:
                description: |-
                  BareMetalNodeRef names the host's BareMetalNode. The Hypervisor claims it once Nova has the host,
                  and rollouts and failovers control the host's power through it.
                properties:
                  name:
                    description: name is the name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              customTraits:
                description: |-
                  CustomTraits are Placement traits that the host has. Missing ones are
                  created. Traits that others added are left alone.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              dataPlaneNodeAttested:
                description: |-
                  DataPlaneNodeAttested states that the OpenStackDataPlaneNode is this host, where neither the
                  machine's host name nor its compute_id shows that. If that is wrong, a rollout patches another server.
                  It lapses when another machine answers there.
                type: boolean
              dataPlaneNodeRef:
                description: |-
                  DataPlaneNodeRef names the OpenStackDataPlaneNode that configures the host.
                  The Hypervisor waits for it, and rollouts patch the host through it.
                properties:
                  name:
                    description: name is the name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              decommission:
                description: Decommission drains the host, then removes it from its
                  aggregates, from Nova and from Placement.
                type: boolean
              fleetRef:
                description: FleetRef names the Fleet that the host belongs to.
                properties:
                  name:
                    description: name is the name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: fleetRef is immutable
                  rule: self == oldSelf
              highAvailability:
                default: true
                description: HighAvailability lets the host be failed over automatically,
                  or by the instance-HA service.
                type: boolean
              host:
                description: Host is the host's name in Nova, short or fully qualified.
                  It defaults to the object's name.
                maxLength: 255
                type: string
              lifecycleEnabled:
                default: true
                description: |-
                  LifecycleEnabled has a host that is not yet in service onboarded: tested, then enabled.
                  Discovery sets it to false.
                type: boolean
              maintenance:
                description: Maintenance drains the host through an Eviction. Clearing
                  it returns the host to service.
                enum:
                - ""
                - manual
                - auto
                type: string
              maintenanceReason:
                description: MaintenanceReason says why the host is in maintenance.
                  Nova shows it too.
                maxLength: 1024
                type: string
              nodeRef:
                description: NodeRef names the Kubernetes Node that runs on the host.
                properties:
                  name:
                    description: name is the name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              skipTests:
                description: SkipTests leaves out the smoke test.
                type: boolean
              zone:
                description: |-
                  Zone is the availability zone that the host belongs in. An aggregate that
                  defines it is created if there is none. A host with servers never changes zone.
                maxLength: 255
                pattern: ^[^:]*$
                type: string
            required:
            - fleetRef
            type: object
            x-kubernetes-validations:
            - message: host is immutable
              rule: has(self.host) == has(oldSelf.host) && (!has(self.host) || self.host
                == oldSelf.host)
            - message: 'maintenance: manual needs a maintenanceReason'
              rule: '!has(self.maintenance) || self.maintenance != ''manual'' || (has(self.maintenanceReason)
                && size(self.maintenanceReason) > 0)'
            - message: bareMetalNodeAttested needs the bareMetalNodeRef that it vouches
                for
              rule: '!(has(self.bareMetalNodeAttested) && self.bareMetalNodeAttested)
                || has(self.bareMetalNodeRef)'
            - message: 'bareMetalNodeAttested vouches for the old bareMetalNodeRef:
                turn it off with this change, check the new node, and turn it on again'
              rule: '!(has(self.bareMetalNodeAttested) && self.bareMetalNodeAttested
                && has(oldSelf.bareMetalNodeAttested) && oldSelf.bareMetalNodeAttested)
                || !has(self.bareMetalNodeRef) || self.bareMetalNodeRef == oldSelf.bareMetalNodeRef'
            - message: dataPlaneNodeAttested needs a dataPlaneNodeRef
              rule: '!(has(self.dataPlaneNodeAttested) && self.dataPlaneNodeAttested)
                || has(self.dataPlaneNodeRef)'
            - message: 'dataPlaneNodeAttested is about the old dataPlaneNodeRef: turn
                it off with this change, check the new node, and turn it on again'
              rule: '!(has(self.dataPlaneNodeAttested) && self.dataPlaneNodeAttested
                && has(oldSelf.dataPlaneNodeAttested) && oldSelf.dataPlaneNodeAttested)
                || !has(self.dataPlaneNodeRef) || self.dataPlaneNodeRef == oldSelf.dataPlaneNodeRef'
          status:
            default:
              observedGeneration: -1
            description: HypervisorStatus is the host as Nova last showed it.
            properties:
              bareMetalNodeClaim:
                description: BareMetalNodeClaim names the Hypervisor's claim on its
                  BareMetalNode.
                type: string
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
              disabledReason:
                description: DisabledReason is the reason that Nova has for a disabled
                  service.
                type: string
              enabled:
                description: Enabled is whether Nova may put servers on the host.
                type: boolean
              evicted:
                description: Evicted is true while the host is in maintenance and
                  proven empty.
                type: boolean
              heldBy:
                description: HeldBy is who holds the host, as kind/name.
                type: string
              host:
                description: Host is the name of the host's nova-compute service.
                type: string
              hypervisorHostname:
                description: HypervisorHostname is the name of Nova's hypervisor,
                  usually fully qualified.
                type: string
              hypervisorId:
                description: HypervisorID is the UUID of Nova's hypervisor and of
                  its Placement resource provider.
                type: string
              instanceHA:
                description: InstanceHA is what the instance-HA service last accepted
                  for the host.
                properties:
                  credentialsSecret:
                    description: CredentialsSecret names the Secret with which it
                      was told. It is needed once more when the Fleet drops the service.
                    type: string
                  enabled:
                    description: Enabled is whether the service may fail the host
                      over.
                    type: boolean
                  unconfirmed:
                    description: Unconfirmed is set while the outcome of a call is
                      unknown. Enabled is then true, to be safe.
                    type: boolean
                  url:
                    description: URL is where the service was told.
                    type: string
                required:
                - enabled
                - url
                type: object
              lastHandledReconcileAt:
                description: |-
                  lastHandledReconcileAt is the value of the rackyard.io/reconcile-at
                  annotation that was last acted on.
                maxLength: 256
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that the status describes,
                  or -1 before the first reconciliation.
                format: int64
                type: integer
              onboarding:
                description: Onboarding is how far the host has come on its way into
                  service.
                enum:
                - Initial
                - Testing
                - Completed
                - Failed
                type: string
              servers:
                description: Servers is the number of servers on the host.
                format: int32
                type: integer
              serviceId:
                description: ServiceID is the UUID of the host's nova-compute service.
                type: string
              smokeTest:
                description: SmokeTest is the progress of onboarding's smoke test.
                properties:
                  message:
                    description: Message says what the test waits for, or why it failed.
                    type: string
                  result:
                    description: Result is the verdict, once there is one.
                    enum:
                    - Passed
                    - Failed
                    type: string
                  serverId:
                    description: ServerID is the UUID of the test's server.
                    type: string
                  startTime:
                    description: StartTime is when the timeout began to run.
                    format: date-time
                    type: string
                type: object
              state:
                description: State is whether nova-compute reports in.
                enum:
                - Up
                - Down
                - ForcedDown
                type: string
              zone:
                description: Zone is the host's availability zone.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
