apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: maas
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: MaasClusterTemplate
      name: maas
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: maas
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: MaasMachineTemplate
        name: maas-control-plane
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
          kind: KubeadmConfigTemplate
          name: maas-worker
      infrastructure:
        templateRef:
          apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
          kind: MaasMachineTemplate
          name: maas-worker
  variables:
  - name: dnsDomain
    required: true
    schema:
      openAPIV3Schema:
        description: The MAAS domain for the control plane's name.
        type: string
  - name: credentials
    required: false
    schema:
      openAPIV3Schema:
        description: The Secret with the MAAS key, if not the provider's default.
        type: string
  - name: controlPlaneServer
    required: true
    schema:
      openAPIV3Schema:
        description: The MaasMachine spec of the control plane.
        type: object
        required: [image]
        properties:
          image: {type: string}
          minCPU: {type: integer}
          minMemory: {type: integer}
          resourcePool: {type: string}
          tags: {type: array, items: {type: string}}
          eraseOnRelease: {type: string, enum: [None, Quick, Secure, Full]}
  - name: workerServer
    required: true
    schema:
      openAPIV3Schema:
        description: The MaasMachine spec of the workers.
        type: object
        required: [image]
        properties:
          image: {type: string}
          minCPU: {type: integer}
          minMemory: {type: integer}
          resourcePool: {type: string}
          tags: {type: array, items: {type: string}}
          eraseOnRelease: {type: string, enum: [None, Quick, Secure, Full]}
  patches:
  - name: dnsDomain
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: MaasClusterTemplate
        matchResources:
          infrastructureCluster: true
      jsonPatches:
      - op: add
        path: /spec/template/spec/dnsDomain
        valueFrom:
          variable: dnsDomain
  - name: credentials
    enabledIf: '{{ if .credentials }}true{{ end }}'
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: MaasClusterTemplate
        matchResources:
          infrastructureCluster: true
      jsonPatches:
      - op: add
        path: /spec/template/spec/credentialsRef
        valueFrom:
          template: 'name: {{ .credentials | quote }}'
  - name: controlPlaneServer
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: MaasMachineTemplate
        matchResources:
          controlPlane: true
      jsonPatches:
      - op: replace
        path: /spec/template/spec
        valueFrom:
          variable: controlPlaneServer
  - name: workerServer
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: MaasMachineTemplate
        matchResources:
          machineDeploymentClass: {names: [worker]}
      jsonPatches:
      - op: replace
        path: /spec/template/spec
        valueFrom:
          variable: workerServer
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasClusterTemplate
metadata:
  name: maas
spec:
  template:
    spec:
      dnsDomain: set-by-a-variable
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasMachineTemplate
metadata:
  name: maas-control-plane
spec:
  template:
    spec:
      image: set-by-a-variable
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasMachineTemplate
metadata:
  name: maas-worker
spec:
  template:
    spec:
      image: set-by-a-variable
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: maas
spec:
  template:
    spec:
      kubeadmConfigSpec:
        initConfiguration:
          nodeRegistration:
            name: '{{ v1.local_hostname }}'
        joinConfiguration:
          nodeRegistration:
            name: '{{ v1.local_hostname }}'
        preKubeadmCommands:
        # MAAS adds a swap file, and the kubelet refuses to run with one.
        - swapoff --all
        - sed --in-place '/[[:space:]]swap[[:space:]]/d' /etc/fstab
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: maas-worker
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: '{{ v1.local_hostname }}'
      preKubeadmCommands:
      # MAAS adds a swap file, and the kubelet refuses to run with one.
      - swapoff --all
      - sed --in-place '/[[:space:]]swap[[:space:]]/d' /etc/fstab
