package labtest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// RunPod runs an image that the node has, with arguments, until it succeeds. It returns what it printed.
func (e *Env) RunPod(image string, args ...string) string {
	e.tb.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "run-"},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "main", Image: image, ImagePullPolicy: corev1.PullNever, Args: args,
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot:             new(true),
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
	e.Create(pod)
	e.WaitUntil(pod, func() error {
		switch pod.Status.Phase {
		case corev1.PodSucceeded:
			return nil
		case corev1.PodFailed:
			return lab.Fatal(fmt.Errorf("it failed:\n%s", e.Kubectl("logs", pod.Name)))
		default:
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
	})
	return e.Kubectl("logs", pod.Name)
}
