// Package workload builds the Kubernetes objects that run Heat, and reads their progress.
package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rackyard/rackyard/pkg/names"
)

const (
	// maxName is a CronJob's limit, the tightest.
	maxName = 52

	managedByLabel = "app.kubernetes.io/managed-by"
	instanceLabel  = "app.kubernetes.io/instance"
	componentLabel = "app.kubernetes.io/component"
	manager        = "rackyard-heat-operator"
)

// Name returns `<owner>-<suffix>`, or a hashed form if some kind would refuse that.
func Name(owner, suffix string) string {
	if name := owner + "-" + suffix; len(name) <= maxName && len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	name := names.Unique("heat", suffix, owner)
	hash := strings.LastIndex(name, "-")
	return strings.TrimRight(name[:min(hash, maxName-len(name[hash:]))], "-") + name[hash:]
}

// Managed selects everything that the operator generates.
func Managed() labels.Set { return labels.Set{managedByLabel: manager} }

// Labels mark what is generated for one owner.
func Labels(owner string) labels.Set {
	return labels.Set{"app.kubernetes.io/name": "heat", managedByLabel: manager, instanceLabel: names.LabelValue(owner)}
}

func podLabels(owner, component string) labels.Set {
	return labels.Merge(Labels(owner), labels.Set{componentLabel: component})
}

// Hash identifies a value that is plain data.
func Hash[T any](value T) string {
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(value); err != nil {
		panic(err)
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}
