package configs

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/program"
)

// maxHook is as long as a shutdown waits for a move.
const maxHook = time.Minute

// Hooks are the commands around a move, each a program and its arguments.
type Hooks struct {
	BeforeMove []string      `key:"before_move"`
	AfterMove  []string      `key:"after_move"`
	Timeout    time.Duration `key:"timeout"`
}

// Reader is a binlog reader that no Connect cluster runs.
type Reader struct {
	Name      string         `key:"name"`
	User      string         `key:"user"`
	Dials     string         `key:"dials"`
	Attach    model.Attach   `key:"attach"`
	Mode      model.Mode     `key:"mode"`
	Waive     []model.Gate   `key:"waive"`
	NameCache *time.Duration `key:"name_cache"`
	Restart   []string       `key:"restart"`
	Timeout   time.Duration  `key:"timeout"`
}

func (c *Config) checkReaders(p *problems, clusterKey string, cluster *Cluster, names map[string]string) {
	for i := range cluster.Readers {
		r, key := &cluster.Readers[i], fmt.Sprintf("%s.readers[%d]", clusterKey, i)
		p.unique(names, key+".name", r.Name)
		p.require(r.User != "", key+".user", "is missing")
		p.endpoint(key+".dials", &r.Dials, cluster.port())
		p.lastingWaivers(key, r.Waive)
		p.require(len(r.Restart) > 0 || !r.Mode.Heals(), key+".restart", "is missing, although its mode is %s", r.Mode)
		p.require(r.Timeout <= maxHook, key+".timeout", "must be at most %s", maxHook)
		r.NameCache, r.Timeout = cmp.Or(r.NameCache, new(jvmNameCache)), cmp.Or(r.Timeout, maxHook)
		if r.Mode = cmp.Or(r.Mode, c.Mode); len(r.Restart) == 0 {
			r.Mode = model.Observe
		}
	}
}

func (c *Config) findPrograms(p *problems) {
	c.findProgram(p, "hooks.before_move", c.Hooks.BeforeMove)
	c.findProgram(p, "hooks.after_move", c.Hooks.AfterMove)
	for i, cluster := range c.Clusters {
		for j, reader := range cluster.Readers {
			c.findProgram(p, fmt.Sprintf("clusters[%d].readers[%d].restart", i, j), reader.Restart)
		}
	}
}

// findProgram makes the first of args a path, if there are any.
func (c *Config) findProgram(p *problems, key string, args []string) {
	if len(args) == 0 {
		return
	}
	if strings.Contains(args[0], "/") {
		args[0] = c.path(args[0])
	}
	path, err := exec.LookPath(args[0])
	if err != nil && strings.Contains(args[0], " ") {
		// The error would quote the arguments too.
		p.require(false, key, "names no program: there is no shell, so write it as a list such as [systemctl, restart, maxwell]")
		return
	}
	p.add(key, err)
	args[0] = path
}

// Program returns one of the config's commands. It gets cdcwatch's environment, but not its secrets or its link to systemd.
func (c *Config) Program(args []string, timeout time.Duration) program.Program {
	withheld := append([]string{"CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"}, c.secretVariables...)
	var secrets []string
	for _, secret := range c.secrets {
		secrets = append(secrets, string(*secret))
	}
	return program.Program{Args: args, Timeout: timeout, Secrets: secrets, Env: slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(withheld, name)
	})}
}
