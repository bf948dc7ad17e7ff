package sshd

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

const keySecret = "ssh-key"

// Secret returns the Secret, yet to be created, that Settings names.
func (g *Group) Secret() *corev1.Secret {
	return kube.Secret(keySecret, map[string]string{corev1.SSHAuthPrivateKey: g.PrivateKey})
}

// Settings returns what a Role or Node needs to log in to the hosts.
func (*Group) Settings() dataplanev1.NodeSettings {
	return dataplanev1.NodeSettings{
		AnsibleUser:                User,
		AnsibleSSHPrivateKeySecret: keySecret,
		// Discovering the interpreter costs two more round trips in every Job.
		AnsibleVars: &runtime.RawExtension{Raw: []byte(`{"ansible_python_interpreter": "/usr/bin/python3"}`)},
	}
}

// Node returns a Node for the host, yet to be created.
func (h *Host) Node(name, role string) *dataplanev1.OpenStackDataPlaneNode {
	return &dataplanev1.OpenStackDataPlaneNode{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       dataplanev1.OpenStackDataPlaneNodeSpec{Role: role, AnsibleHost: h.Address},
	}
}
