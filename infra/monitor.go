package infra

import (
	"slices"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
)

// scoreForMonitors lets f call evaluators. Of a project's own functions, only those at an address can be one.
func (f *function) scoreForMonitors(p deployment.Project) {
	f.callEvaluators(p)
	for _, own := range p.Functions {
		if own.URL != "" {
			f.readSecret(own.Secret)
		}
	}
}

// startMonitors lets a project's trigger hand windows to the jobs function, if the project has logs to monitor.
func (f *function) startMonitors(project string) {
	e, hasLogs := f.e, false
	for _, target := range e.props.Projects[project].Targets {
		hasLogs = hasLogs || len(target.LogGroups) > 0
	}
	if !hasLogs {
		return
	}
	ownJobs := conditions{"ForAllValues:StringLike": {"dynamodb:LeadingKeys": "job#" + project + "/*"}}
	f.allowIf(ownJobs, []string{"dynamodb:PutItem"}, *e.drafts.TableArn())
	f.writeBlobs("tmp/" + project + "/")
	f.explainWildcard(`\/tmp\/[^/]+\/\*$`, "A job's input gets its key at run time, in the folder of the trigger's own project.")
	f.startJobs()

	// What to read is in the settings and not in the firing, or whoever may invoke the trigger could have logs read.
	for _, s := range e.props.Schedules {
		if s.Project == project && s.Monitor != nil {
			if f.settings.Schedules == nil {
				f.settings.Schedules = map[string][]eval.Schedule{}
				e.jobs.settings.Rules = admitting(e.jobs.settings.Rules, *f.role.RoleArn(), e.props.TriggerClearances[project])
			}
			f.settings.Schedules[project] = append(f.settings.Schedules[project], eval.Schedule{ScheduleSpec: s.ScheduleSpec, Dataset: s.Dataset})
		}
	}
}

// admitting returns rules in which those whose tags are among clearances also admit a role.
func admitting(rules []deployment.Rule, role string, clearances []string) []deployment.Rule {
	rules = slices.Clone(rules)
	for i, rule := range rules {
		if slices.Contains(clearances, rule.Tag) {
			rules[i].Roles = append(slices.Clone(rule.Roles), role)
		}
	}
	return rules
}

// monitorSource refuses a schedule that would be refused each time it fired.
func (r *review) monitorSource(at string, s Schedule) {
	if s.Monitor == nil {
		return
	}
	readable := false
	for name, target := range r.Projects[s.Project].Targets {
		unlisted := func(group string) bool { return !slices.Contains(target.LogGroups, group) }
		named := s.Monitor.Target == "" || s.Monitor.Target == name
		readable = readable || named && len(target.LogGroups) > 0 && !slices.ContainsFunc(s.Monitor.LogGroups, unlisted)
	}
	r.require(readable, at+".monitor", "name a target of the project that has logGroups, or some of one target's log groups")
}
