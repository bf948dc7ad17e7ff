# A cluster of the ClusterClass maas. Cluster API needs CLUSTER_TOPOLOGY=true at clusterctl init.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=192.168.0.0/16}"]
    services:
      cidrBlocks: ["${SERVICE_CIDR:=10.96.0.0/12}"]
  topology:
    classRef:
      name: maas
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
      - class: worker
        name: md-0
        replicas: ${WORKER_MACHINE_COUNT}
    variables:
    - name: dnsDomain
      value: "${MAAS_DNS_DOMAIN}"
    - name: controlPlaneServer
      value:
        image: "${CONTROL_PLANE_MACHINE_IMAGE}"
        minCPU: ${CONTROL_PLANE_MACHINE_MINCPU:=2}
        minMemory: ${CONTROL_PLANE_MACHINE_MINMEMORY:=4096}
        resourcePool: ${CONTROL_PLANE_MACHINE_RESOURCEPOOL:=""}
        tags: [${CONTROL_PLANE_MACHINE_TAG:= }]
    - name: workerServer
      value:
        image: "${WORKER_MACHINE_IMAGE}"
        minCPU: ${WORKER_MACHINE_MINCPU:=2}
        minMemory: ${WORKER_MACHINE_MINMEMORY:=4096}
        resourcePool: ${WORKER_MACHINE_RESOURCEPOOL:=""}
        tags: [${WORKER_MACHINE_TAG:= }]
