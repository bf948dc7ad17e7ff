package v1beta1

// What must outlive a status, which clusterctl move and restores drop, is kept in annotations.
const (
	// TokenAnnotation, on a MaasMachine, is its proof of ownership. MAAS shows it on the server as
	// the agent name and as the workload annotation rackyard-token.
	TokenAnnotation = "maas.rackyard.io/token"

	// FailuresAnnotation, on a MaasMachine, lists its failed deployments as JSON.
	FailuresAnnotation = "maas.rackyard.io/failures"

	// CredentialsAnnotation, on a MaasMachine, repeats its MaasCluster's credentialsRef, so that the
	// server can be released after the MaasCluster has gone.
	CredentialsAnnotation = "maas.rackyard.io/credentials"

	// EndpointAnnotation, on a MaasMachine, is the MAAS that last showed its token. That another
	// MAAS does not show it is no proof that the server has gone.
	EndpointAnnotation = "maas.rackyard.io/endpoint"

	// UserAnnotation, on a MaasMachine, is the MAAS user to whom its server is allocated. That
	// another user's key does not see the server is no proof that it has gone.
	UserAnnotation = "maas.rackyard.io/user"

	// RecordOwnerAnnotation, set on a MaasCluster to that object's own name, hands it the DNS
	// record of spec.controlPlaneEndpoint.host, unless another MaasCluster keeps that.
	RecordOwnerAnnotation = "maas.rackyard.io/record-owner"

	// RecordClaimAnnotation, on a MaasCluster, is set by the provider once that object keeps the DNS
	// record. It holds a hash of the namespace and name, and so gives a copy no hold on the record.
	RecordClaimAnnotation = "maas.rackyard.io/record-claim"
)

// Finalizers.
const (
	// ClusterFinalizer holds a MaasCluster until its machines and its DNS record are gone.
	ClusterFinalizer = "maascluster.infrastructure.cluster.x-k8s.io"

	// MachineFinalizer holds a MaasMachine until MAAS has its server back.
	MachineFinalizer = "maasmachine.infrastructure.cluster.x-k8s.io"

	// CredentialsFinalizer holds a Secret while a MaasCluster or a MaasMachine needs it.
	CredentialsFinalizer = "maas.rackyard.io/credentials-in-use"
)
