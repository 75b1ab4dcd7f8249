package infra

import (
	"cmp"

	"evalgate/pkg/deployment"
)

// Memory is each kind of function's, in MB. Zero means the default. Lambda's CPU grows with it: 1,769 MB is one core.
type Memory struct {
	API     int `json:"api,omitempty"`
	Worker  int `json:"worker,omitempty"`
	Jobs    int `json:"jobs,omitempty"`
	Gate    int `json:"gate,omitempty"`
	Trigger int `json:"trigger,omitempty"`
	Console int `json:"console,omitempty"`
}

// What Lambda offers.
const minMemoryMB, maxMemoryMB = 128, 10240

func (m Memory) byProgram() map[string]int {
	return map[string]int{"api": m.API, "worker": m.Worker, "jobs": m.Jobs, "gate": m.Gate, "trigger": m.Trigger, "console": m.Console}
}

func (m Memory) of(program string) int {
	return cmp.Or(m.byProgram()[program], deployment.DefaultMemoryMB(program))
}
