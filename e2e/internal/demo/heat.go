package demo

import (
	"context"
	"fmt"
	"strings"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/heat"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Heat brings up the real Heat, and creates a stack with it.
var Heat = Step{
	Name:  "heat",
	Title: "A Heat object brings up the real Heat against the real Keystone, MariaDB and RabbitMQ",
	Only:  lab.Full,
	APIs:  []kube.AddToScheme{heatv1.AddToScheme},
	Run:   runHeat,
}

// heatTemplate has a handle because only that needs the stack domain, its administrator and its role.
const heatTemplate = `heat_template_version: 2021-04-16
resources:
  password: {type: "OS::Heat::RandomString"}
  handle: {type: "OS::Heat::WaitConditionHandle"}
`

func runHeat(ctx context.Context, s *Story) error {
	cloud, err := openstack.Connect(ctx, s.Lab)
	if err != nil {
		return err
	}
	site := heat.Site{Lab: s.Lab, Cloud: cloud, Name: s.Namespace, Region: openstack.Region}
	// An earlier run's key went with its namespace, and the operator would refuse its database.
	if err := site.Remove(ctx); err != nil {
		return err
	}
	if err := site.Create(ctx); err != nil {
		return err
	}
	installation, err := site.Heat()
	if err != nil {
		return err
	}
	if err := s.Create(ctx, append(site.Secrets(), installation)...); err != nil {
		return err
	}
	if err := s.WaitReady(ctx, installation); err != nil {
		return err
	}
	if err := s.Kubectl(ctx, "get", "heat,pods"); err != nil {
		return err
	}

	s.Say("$ openstack stack create hello")
	if _, err := site.Client(ctx, heatTemplate, "stack", "create", "--template=/dev/stdin", "hello"); err != nil {
		return err
	}
	return s.Check(ctx, "the openstack client finds Heat in the catalogue, and the stack CREATE_COMPLETE", func(ctx context.Context) error {
		status, err := site.Client(ctx, "", "stack", "show", "hello", "--format=value", "--column=stack_status", "--column=stack_status_reason")
		switch {
		case err != nil || strings.HasPrefix(status, "CREATE_COMPLETE"):
			return err
		case strings.HasPrefix(status, "CREATE_FAILED"):
			return lab.Fatal(fmt.Errorf("it is %s", status))
		default:
			return fmt.Errorf("it is %s", status)
		}
	})
}
