// Package plugin implements kubectl rackyard. It only creates and reads the
// ordinary objects, so it can do nothing that kubectl could not.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/internal/plaintext"
	"github.com/rackyard/rackyard/pkg/internal/version"
	"github.com/rackyard/rackyard/pkg/peer"
)

var schemes = runtime.NewSchemeBuilder(clientgoscheme.AddToScheme,
	baremetalv1.AddToScheme, dataplanev1.AddToScheme, hypervisorv1.AddToScheme, maasv1.AddToScheme, heatv1.AddToScheme)

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams

	kube   *genericclioptions.ConfigFlags
	scheme *runtime.Scheme
	output outputFormat

	// Set by connect.
	client    client.Client
	namespace string
	// understood is true once the command line has been accepted.
	understood bool
}

// Run executes one command line, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	log.SetLogger(logr.Discard())
	a := &app{IOStreams: streams, kube: genericclioptions.NewConfigFlags(true), scheme: runtime.NewScheme()}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(a.ErrOut, paint(a.ErrOut, red, "Error:"), plaintext.Clean(peer.Explain(err).Error()))
	if !a.understood {
		fmt.Fprintf(a.ErrOut, "See '%s --help'.\n", cmd.CommandPath())
		return exitBadInput
	}
	return exitCodeOf(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-rackyard",
		Short:         "Run a private cloud's hardware from Kubernetes",
		Long:          "Run a private cloud's hardware from Kubernetes.\n\n" + exitCodeHelp,
		Version:       version.Version,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rackyard"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	a.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&a.output, "output", "o", "print the result as json or yaml")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Look:", a.statusCommand(), a.treeCommand(), a.checkCommand())
	group("Set up:", a.connectCommand(), a.enrollCommand())
	group("Act:", a.drainCommand(), a.undrainCommand(), a.rolloutCommand(), a.failoverCommand(), a.powerCommand(), a.deployCommand())
	return root
}

// run adapts a command's body, which gets its arguments without stray whitespace.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.understood = true
		if err := a.connect(); err != nil {
			return err
		}
		return body(cmd.Context(), trimmed(args))
	}
}

func (a *app) connect() error {
	cfg, err := a.kube.ToRESTConfig()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	cfg.QPS = -1 // Leave fairness to the API server; enroll makes thousands of calls.
	a.namespace, _, err = a.kube.ToRawKubeConfigLoader().Namespace()
	if err = errors.Join(err, schemes.AddToScheme(a.scheme)); err != nil {
		return err
	}
	// A CRD that is too old must refuse a field such as dryRun, and not drop it.
	a.client, err = client.New(cfg, client.Options{Scheme: a.scheme, FieldValidation: metav1.FieldValidationStrict})
	return err
}

func trimmed(words []string) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = strings.TrimSpace(word)
	}
	return out
}

// arguments is cobra.ExactArgs, naming what is expected.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("expected %s, but got %d arguments", strings.Join(names, " and "), len(args))
		}
		return nil
	}
}
