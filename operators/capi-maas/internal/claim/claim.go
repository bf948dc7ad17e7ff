// Package claim decides whose a server is, and what a MaasMachine does next. It makes no calls.
//
// A MaasMachine stores a token, and only then allocates a server with the token as agent name, so
// that a lost reply leaks nothing. MAAS never shows agent names and clears them early in a
// release, so the server is also marked with the token as a workload annotation.
package claim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/names"
)

// The workload annotations of a marked server.
const (
	TokenKey   = maas.AnnotationPrefix + "token"
	attemptKey = maas.AnnotationPrefix + "attempt"
)

const (
	defaultAttempts = 3
	// maxAttempts is the most that the spec can ask for.
	maxAttempts = 20
)

// Failure is one failed attempt to deploy.
type Failure struct {
	SystemID string `json:"systemID"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
}

// Claim is the part of a MaasMachine's state that survives the loss of its status.
type Claim struct {
	// Token is empty until the MaasMachine first allocates or adopts.
	Token string
	// Published is the system ID in the providerID. That server is never deployed again or replaced.
	Published string
	Failures  []Failure

	spec   maasv1.MaasMachineSpec
	prefix string
}

// Of reads a MaasMachine's claim. It ignores a token that was issued to another object, so that a
// copied manifest has no hold on its original's server.
func Of(m *maasv1.MaasMachine) Claim {
	c := Claim{spec: m.Spec, prefix: names.Unique(m.Namespace, m.Name) + "."}
	c.Published = systemID(m.Spec.ProviderID)
	if token := m.Annotations[maasv1.TokenAnnotation]; strings.HasPrefix(token, c.prefix) {
		c.Token = token
		if json.Unmarshal([]byte(m.Annotations[maasv1.FailuresAnnotation]), &c.Failures) != nil {
			c.Failures = nil // Removing or spoiling the list grants new attempts.
		}
		c.Failures = c.Failures[:min(len(c.Failures), maxAttempts)]
	}
	return c
}

// NewToken returns a token for this MaasMachine. It is random, since another management cluster
// may have a namesake on the same MAAS.
func (c Claim) NewToken() string { return c.prefix + strings.ToLower(rand.Text()) }

// ProviderID is the Node's and the Machine's name for a server.
func ProviderID(s maas.Server) string { return "maas:///" + s.Zone.Name + "/" + s.SystemID }

func systemID(providerID string) string { return providerID[strings.LastIndex(providerID, "/")+1:] }

// Marks returns the workload annotations for the server of the present attempt.
func (c Claim) Marks() map[string]string {
	return map[string]string{TokenKey: c.Token, attemptKey: strconv.Itoa(len(c.Failures) + 1)}
}

// NoMarks returns the workload annotations that take a server's marks away.
func NoMarks() map[string]string { return map[string]string{TokenKey: "", attemptKey: ""} }

// Marked reports whether MAAS shows the token on the server.
func (c Claim) Marked(s maas.Server) bool {
	return c.Token != "" && s.Owner != "" && s.Annotations[TokenKey] == c.Token
}

// Condemned reports whether the attempt that took the server has been recorded as failed. The
// attempt's number is on the server, so a crash cannot count one failure twice.
func (c Claim) Condemned(s maas.Server) bool {
	attempt, err := strconv.Atoi(s.Annotations[attemptKey])
	return err == nil && c.Marked(s) && s.SystemID != c.Published && attempt <= len(c.Failures)
}

// WithFailure returns the value of the failures annotation with one more.
func (c Claim) WithFailure(f Failure) string {
	encoded, _ := json.Marshal(append(slices.Clone(c.Failures), f)) // Strings always encode.
	return string(encoded)
}

// LastFailure returns the latest failure, or a zero one.
func (c Claim) LastFailure() Failure {
	if len(c.Failures) == 0 {
		return Failure{}
	}
	return c.Failures[len(c.Failures)-1]
}

// Exhausted reports whether no attempt is left. Another server would get the same wrong image.
func (c Claim) Exhausted() bool {
	return len(c.Failures) >= int(cmp.Or(c.spec.MaxDeployAttempts, defaultAttempts)) || c.LastFailure().Reason == maasv1.ReasonImageMismatch
}

// FailuresOn counts the attempts that failed on a server.
func (c Claim) FailuresOn(id string) (count int) {
	for _, f := range c.Failures {
		if f.SystemID == id {
			count++
		}
	}
	return count
}

// Prefer picks the smallest of the servers that have failed least often.
func (c Claim) Prefer(vacancies []maas.Vacancy) maas.Vacancy {
	size := func(v maas.Vacancy) int { return v.CPUCount*1024 + v.MemoryMiB }
	return slices.MinFunc(vacancies, func(a, b maas.Vacancy) int {
		return cmp.Or(c.FailuresOn(a.SystemID)-c.FailuresOn(b.SystemID), cmp.Compare(size(a), size(b)))
	})
}

// Erasure says how a server's disks are wiped. Unless the spec says, they are wiped securely if
// the machine may have been installed on them: they hold its keys, and perhaps etcd.
func (c Claim) Erasure(s maas.Server) maas.Erasure {
	installed := !c.spec.DeployInMemory && (s.Status != maas.StatusAllocated || s.SystemID == c.Published)
	switch mode := c.spec.EraseOnRelease; {
	case s.Status == maas.StatusAllocated && !c.Marked(s): // A repeated request took it.
		return maas.Erasure{}
	case mode == maasv1.EraseSecure, mode == "" && installed:
		return maas.Erasure{Erase: true, Secure: true}
	default:
		return maas.Erasure{Erase: mode == maasv1.EraseQuick || mode == maasv1.EraseFull, Quick: mode == maasv1.EraseQuick}
	}
}

// Adoption decides whether a MaasMachine with a providerID and no token may take the server. It
// returns the token that the server already bears for it, if any, or else says why it may not.
// A server without one must also leave no Doubt.
func (c Claim) Adoption(s maas.Server) (token string, refusal error) {
	mark := s.Annotations[TokenKey]
	switch {
	case strings.HasPrefix(mark, c.prefix):
		return mark, nil
	case mark != "":
		return "", fmt.Errorf("it bears another MaasMachine's token, %s; %s", mark, c.HandOver())
	case !resembles(c.spec.Image, s):
		// An Allocated server has no image yet, and so might have been taken by anyone a moment ago.
		return "", fmt.Errorf("it is %s, and not with image %s; %s", s.StatusName, c.spec.Image, c.HandOver())
	}
	return "", nil
}

// HandOver says how a person gives a server to this MaasMachine.
func (c Claim) HandOver() string {
	return fmt.Sprintf("if it is this MaasMachine's, give it the workload annotation %s=%smanual in MAAS", TokenKey, c.prefix)
}

// Keeps reports whether the server is this MaasMachine's, or about to be adopted by it, and is
// not bound for a release.
func (c Claim) Keeps(s maas.Server) bool {
	if s.Owner == "" || s.Status.Leaving() {
		return false
	}
	if c.Token == "" {
		_, refusal := c.Adoption(s)
		return s.SystemID == c.Published && refusal == nil
	}
	return c.Marked(s) && s.Status != maas.StatusAllocated && !c.Condemned(s) && c.Fault(s) == nil
}

// Sort divides the servers that bear the token. The current one is the one that work has begun on:
// the known one, or else a marked one. Spent are those of failed attempts, those that a repeated
// request took too, and in a deletion all the rest.
func (c Claim) Sort(servers []maas.Server, known string, deleting bool) (current *maas.Server, spent []maas.Server) {
	var rest []maas.Server
	for _, s := range servers {
		switch mark := s.Annotations[TokenKey]; {
		case mark != "" && mark != c.Token: // It was handed over, which leaves its agent name as it was.
		case s.Owner == "", s.Status == maas.StatusBroken && !c.Marked(s) && s.SystemID != c.Published:
		case c.Condemned(s):
			spent = append(spent, s)
		default:
			rest = append(rest, s)
		}
	}
	usable := func(s maas.Server) bool { return c.Published == "" && !s.Status.Leaving() }
	for _, preferred := range []func(maas.Server) bool{
		func(s maas.Server) bool { return s.SystemID == known },
		func(s maas.Server) bool { return usable(s) && c.Marked(s) },
		usable,
	} {
		if i := slices.IndexFunc(rest, preferred); i >= 0 {
			current = new(rest[i])
			rest = slices.Delete(rest, i, i+1)
			break
		}
	}
	return current, append(spent, slices.DeleteFunc(rest, func(s maas.Server) bool { return !deleting && s.Status != maas.StatusAllocated })...)
}
