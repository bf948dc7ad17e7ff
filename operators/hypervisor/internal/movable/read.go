package movable

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

const serversAtOnce = 8

// Read looks up the facts of some servers, by ID. What the cloud does not tell becomes a Gap.
func Read(ctx context.Context, client *nova.Client, servers ...*nova.Server) map[string]Facts {
	r := &reading{client: client, failed: map[string]error{}}
	ids, facts := make([]string, len(servers)), make([]Facts, len(servers))
	var group errgroup.Group
	group.SetLimit(serversAtOnce)
	for i, server := range servers {
		ids[i] = server.ID
		group.Go(func() error {
			facts[i] = Of(server)
			r.readVolumes(ctx, server, &facts[i])
			r.readImage(ctx, server, &facts[i])
			r.readShares(ctx, server, &facts[i])
			return nil
		})
	}
	ports, err := client.Ports(ctx, ids...)
	_ = group.Wait() // Failures are gaps.

	portsOf := map[string][]nova.Port{}
	for _, port := range ports {
		portsOf[port.ServerID] = append(portsOf[port.ServerID], port)
	}
	byID := make(map[string]Facts, len(servers))
	for i, id := range ids {
		for _, port := range portsOf[id] {
			facts[i].addPort(port)
		}
		facts[i].addGap(Ports, neutron, err)
		byID[id] = facts[i]
	}
	return byID
}

// AddAttachments looks for what a live migration that was cut short leaves in Cinder.
func (f *Facts) AddAttachments(ctx context.Context, client *nova.Client, server *nova.Server) {
	if len(server.VolumeIDs) == 0 {
		return
	}
	attachments, err := client.Attachments(ctx, server.ID)
	f.Gaps = slices.Clone(f.Gaps) // A Cache shares them.
	f.addGap(Attachments, cinder, err)
	if i := slices.IndexFunc(attachments, func(a nova.Attachment) bool { return !a.Current && a.Host != "" }); i >= 0 {
		f.StaleAttachment = attachments[i].ID
	}
}

const neutron, cinder, glance, compute = "Neutron", "Cinder", "Glance", "Nova"

// reading is one call of Read.
type reading struct {
	client *nova.Client
	// images holds a function for each image ID that reads it once.
	images sync.Map

	mu sync.Mutex
	// failed spares the other servers a service that refuses us, or that costs a timeout for each.
	failed map[string]error
}

func (r *reading) ask(service string, call func() error) error {
	r.mu.Lock()
	err := r.failed[service]
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if err = call(); errors.Is(err, nova.ErrForbidden) || errors.Is(err, nova.ErrUnreachable) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failed[service] = err
	}
	return err
}

func (r *reading) readVolumes(ctx context.Context, server *nova.Server, facts *Facts) {
	for _, id := range server.VolumeIDs {
		err := r.ask(cinder, func() error {
			volume, err := r.client.Volume(ctx, id)
			facts.EncryptedVolume = facts.EncryptedVolume || volume.Encrypted
			if volume.IsRootOf(server) {
				facts.addImage(volume.ImageProperties)
			}
			return err
		})
		facts.addGap(Volumes, cinder, err)
		if server.VolumeBacked {
			facts.addGap(Image, cinder, err)
		}
	}
}

func (r *reading) readImage(ctx context.Context, server *nova.Server, facts *Facts) {
	if server.ImageProperties != nil || server.ImageID == "" {
		return
	}
	facts.addGap(Image, glance, r.ask(glance, func() error {
		stored, _ := r.images.LoadOrStore(server.ImageID, sync.OnceValues(func() (nova.ImageProperties, error) {
			return r.client.ImageProperties(ctx, server.ImageID)
		}))
		read, _ := stored.(func() (nova.ImageProperties, error))
		image, err := read()
		facts.addImage(image)
		return err
	}))
}

func (r *reading) readShares(ctx context.Context, server *nova.Server, facts *Facts) {
	read := func() error {
		shares, err := r.client.Shares(ctx, server.ID)
		facts.Share = len(shares) > 0
		return err
	}
	var err error
	if server.ProjectID == r.client.ProjectID() {
		err = read() // Nova's default policy refuses us only those of other projects.
	} else {
		err = r.ask(compute, read)
	}
	if !errors.Is(err, nova.ErrNotFound) {
		facts.addGap(Shares, compute, err)
	}
}

func (f *Facts) addGap(lookup Lookup, service string, err error) {
	gap := Gap{Lookup: lookup}
	switch {
	case err == nil:
		return
	case errors.Is(err, nova.ErrNoEndpoint):
		gap.Cause = "the catalog has no " + service
	case errors.Is(err, nova.ErrForbidden):
		gap.Cause = service + "'s policy refuses the Fleet's user"
	case errors.Is(err, nova.ErrNotFound):
		gap.Cause = service + " no longer has the record"
	default:
		gap.Cause, gap.Err = service+" does not answer", err
	}
	if !slices.ContainsFunc(f.Gaps, func(g Gap) bool { return g.Lookup == lookup && g.Cause == gap.Cause }) {
		f.Gaps = append(f.Gaps, gap)
	}
}
