package infra_test

import (
	"strings"
	"testing"

	"evalgate/infra"
	"evalgate/pkg/eval"
)

func hourlyMonitor(source eval.LogSource) infra.Schedule {
	spec := eval.ScheduleSpec{Name: "hourly", Suite: "production", Rate: "1 hour", Monitor: &eval.ScheduledMonitor{LogSource: source}}
	return infra.Schedule{Project: "shop", Dataset: "support", ScheduleSpec: spec}
}

func TestATriggerHandsOnWindowsAndOnlyJobsReadAndScoreThem(t *testing.T) {
	trigger, jobs := named(t, "Full", "AWS::IAM::Policy", "EvalgateTriggershop"), named(t, "Full", "AWS::IAM::Policy", "EvalgateJobsRole")
	for text, want := range map[string]bool{"job#shop/*": true, "/tmp/shop/*": true, "EvalgateJobs": true, "logs:StartQuery": false, "/tmp/*": false} {
		if trigger.has("PolicyDocument", text) != want {
			t.Errorf("the trigger has %s: %v", text, !want)
		}
	}
	for text, want := range map[string]bool{"function:score": true, "secret:inspect-AbCdEf": true, "function:seed": false} {
		if jobs.has("PolicyDocument", text) != want {
			t.Errorf("jobs has %s: %v", text, !want)
		}
	}
}

func TestAStacksMonitorMustNameLogsThatItsProjectMayRead(t *testing.T) {
	needNode(t)
	for group, refused := range map[string]bool{"unlisted": true, "aws/spans": false} {
		props := everyOption()
		props.Automation = infra.Automation{Schedules: []infra.Schedule{hourlyMonitor(eval.LogSource{LogGroups: []string{group}})}}
		_, err := infra.New(newStack(newApp(), "Monitored"), "Evalgate", props)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "schedules[0].monitor") {
			t.Errorf("%s gave %v", group, err)
		}
	}
}
