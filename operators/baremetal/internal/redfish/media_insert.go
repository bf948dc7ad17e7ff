package redfish

import (
	"cmp"
	"context"
	"strings"
)

// anonymous is the account for the BMCs that want one even for a public image.
const anonymous = "none"

// insertion is the body of InsertMedia, or of a PATCH to a slot without that action.
type insertion struct {
	Image                string
	Inserted             bool   `json:",omitempty"`
	WriteProtected       bool   `json:",omitempty"`
	TransferProtocolType string `json:",omitempty"`
	TransferMethod       string `json:",omitempty"`
	UserName             string `json:",omitempty"`
	Password             string `json:",omitempty"`
}

// with adds the parameters that are wanted.
func (i insertion) with(wanted func(parameter string) bool) insertion {
	i.Inserted = i.Inserted || wanted("Inserted")
	i.WriteProtected = i.WriteProtected || wanted("WriteProtected")
	if scheme, _, _ := strings.Cut(i.Image, ":"); wanted("TransferProtocolType") {
		i.TransferProtocolType = cmp.Or(map[string]string{"smb": "CIFS"}[scheme], strings.ToUpper(scheme))
	}
	if wanted("TransferMethod") {
		i.TransferMethod = "Stream"
	}
	if wanted("UserName") || wanted("Password") {
		i.UserName, i.Password = anonymous, anonymous
	}
	return i
}

// insert starts from the least, since some BMCs refuse more, and adds what this one asks for.
func (c *Client) insert(ctx context.Context, slot virtualMedia, image string) error {
	target, send := slot.Actions.Insert.Target, post[insertion]
	body := insertion{Image: image}
	if target == "" {
		target, send, body.Inserted = slot.Self, patch[insertion], true
	}
	// A refusal that comes as a task's result is for the body of an earlier call.
	if sent, known := c.tasks.get(string(target)); known {
		if earlier, _ := decode[insertion](sent.body); earlier.Image == image {
			body = earlier
		}
	}
	for {
		err := send(ctx, c, target, body)
		if !declined(err) {
			return err
		}
		info, _, _ := get[actionInfo](ctx, c, slot.Actions.Insert.Info) // Without it, the refusal has to say.
		more := body.with(func(parameter string) bool { return info.requires(parameter) || mentions(err, parameter) })
		if more == body {
			return err
		}
		body = more
	}
}

func (info actionInfo) requires(parameter string) bool {
	for _, p := range info.Parameters {
		if p.Name.is(parameter) {
			return bool(p.Required)
		}
	}
	return false
}
