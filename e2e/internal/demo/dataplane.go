package demo

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/sshd"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

const motdPlay = `- hosts: all
  gather_facts: false
  tasks:
  - name: Write the message of the day
    ansible.builtin.copy:
      dest: /etc/motd
      content: "{{ inventory_hostname }} is managed by Rackyard"
`

// DataPlane configures three hosts with Ansible.
var DataPlane = Step{
	Name:  "dataplane",
	Title: "An OpenStackDataPlane configures three hosts with Ansible, a canary first",
	Only:  lab.Full,
	APIs:  []kube.AddToScheme{dataplanev1.AddToScheme},
	Run:   configureHosts,
}

func configureHosts(ctx context.Context, s *Story) error {
	group, err := sshd.Start(ctx, s.Lab, "rack-1-a", "rack-1-b", "rack-1-c")
	if err != nil {
		return err
	}
	plane := &dataplanev1.OpenStackDataPlane{
		ObjectMeta: metav1.ObjectMeta{Name: "rack-1"},
		Spec: dataplanev1.OpenStackDataPlaneSpec{
			Roles: map[string]dataplanev1.OpenStackDataPlaneRoleSpec{"compute": {NodeTemplate: group.Settings(), Services: []string{"motd"}}},
			Nodes: map[string]dataplanev1.OpenStackDataPlaneNodeSpec{},
		},
	}
	for _, host := range group.Hosts {
		s.Say("%s runs sshd on %s", host.Name, host.Address)
		plane.Spec.Nodes[host.Name] = host.Node(host.Name, "compute").Spec
	}
	service := &dataplanev1.OpenStackDataPlaneService{
		ObjectMeta: metav1.ObjectMeta{Name: "motd"},
		Spec:       dataplanev1.OpenStackDataPlaneServiceSpec{Play: motdPlay},
	}
	if err := s.Create(ctx, group.Secret(), service, plane); err != nil {
		return err
	}
	if err := s.WaitReady(ctx, plane); err != nil {
		return err
	}
	if err := s.Kubectl(ctx, "get", "openstackdataplanenodes,openstackdataplanedeployments"); err != nil {
		return err
	}
	for _, host := range group.Hosts {
		want := host.Name + " is managed by Rackyard"
		err := s.Check(ctx, fmt.Sprintf("/etc/motd on %s reads %q", host.Name, want), func(context.Context) error {
			got, err := host.Run("cat /etc/motd")
			if err == nil && got != want {
				err = lab.Fatal(fmt.Errorf("it reads %q", got))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
