package runner

import (
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rackyard/rackyard/operators/dataplane/internal/inputs"
	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
)

const (
	sshDir     = "/runner/ssh"
	configsDir = "/var/lib/openstack/configs"
	sshArgsVar = "ansible_ssh_common_args"

	// ssh adds new keys to the first file, from which the callback reports them.
	sshConfig = `UserKnownHostsFile /tmp/rackyard/known_hosts ` + sshDir + `/known_hosts
StrictHostKeyChecking accept-new
HashKnownHosts no
UpdateHostKeys no
CheckHostIP no
Include /etc/ssh/ssh_config
`
)

//go:embed report.py
var callback []byte

// directory is a set of files in the container.
type directory struct {
	volume string
	path   string
	files  map[string][]byte
	// shared says that the image has files of its own in the directory.
	shared bool
}

func (r *Run) directories() ([]directory, error) {
	hosts, keys := map[string]vars.Map{}, map[string][]byte{}
	var knownHosts []byte
	for _, host := range r.Hosts {
		hosts[host.Name] = r.hostVars(host)
		keys[host.KeyFile] = r.Keys[host.KeyFile]
		for _, key := range host.Trusted {
			knownHosts = fmt.Appendf(knownHosts, "%s %s\n", host.Name, key.Text)
		}
	}
	inventory, err := inputs.Inventory(r.Group, vars.Merge(r.GroupVars, r.identityVars()), hosts)
	if err != nil {
		return nil, fmt.Errorf("rendering the inventory: %w", err)
	}
	dirs := []directory{
		{volume: "inventory", path: "/runner/inventory", files: map[string][]byte{"hosts": inventory}},
		{volume: "keys", path: inputs.KeyDir, files: keys},
		{volume: "ssh", path: sshDir, files: map[string][]byte{"config": []byte(sshConfig), "known_hosts": knownHosts}},
		{volume: "callback", path: "/runner/project/callback_plugins", files: map[string][]byte{"rackyard_report.py": callback}},
	}
	if r.ServiceName == "" {
		return dirs, nil
	}
	if r.Service.Play != "" {
		dirs = append(dirs, directory{volume: "play", path: "/runner/project", shared: true, files: map[string][]byte{inlinePlayFile: []byte(r.Service.Play)}})
	}
	if len(r.Service.Files) > 0 {
		dirs = append(dirs, directory{volume: "configs", path: path.Join(configsDir, r.Service.Type), files: r.Service.Files})
	}
	return dirs, nil
}

// hostVars ties the host's key to its name and not its address, so that another
// machine at a changed address is refused. Our options go first, and so win.
func (r *Run) hostVars(host Host) vars.Map {
	args := []string{"-F", sshDir + "/config", "-o HostKeyAlias=" + host.Name}
	if len(host.Trusted) > 0 {
		args = append(args, "-o StrictHostKeyChecking=yes")
	}
	if own := r.userSSHArgs(host); own != "" {
		args = append(args, own)
	}
	added := vars.Map{sshArgsVar: vars.Of(strings.Join(args, " "))}
	if host.InBatch {
		added[revisionVar] = vars.Of(host.Revision)
	}
	return vars.Merge(host.Vars, added)
}

func (r *Run) userSSHArgs(host Host) string {
	for _, layer := range []vars.Map{host.Vars, r.GroupVars} {
		if _, set := layer[sshArgsVar]; set {
			return layer.Text(sshArgsVar)
		}
	}
	if slices.ContainsFunc(r.Settings.Env, func(e corev1.EnvVar) bool { return e.Name == "ANSIBLE_SSH_COMMON_ARGS" }) {
		return "{{ lookup('env', 'ANSIBLE_SSH_COMMON_ARGS') }}"
	}
	return ""
}

// mount stores the directory's files in secret, and mounts them into pod.
func (d directory) mount(secret *corev1.Secret, pod *corev1.PodSpec) {
	name := "rackyard-" + d.volume
	source := &corev1.SecretVolumeSource{SecretName: secret.Name, DefaultMode: new(int32(0o600))}
	container := &pod.Containers[0]
	for i, file := range slices.Sorted(maps.Keys(d.files)) {
		key := fmt.Sprintf("%s-%d", d.volume, i)
		secret.Data[key] = d.files[file]
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: file})
		if d.shared {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path.Join(d.path, file), SubPath: file, ReadOnly: true})
		}
	}
	if !d.shared {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: d.path, ReadOnly: true})
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: source}})
}
