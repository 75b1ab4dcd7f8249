package api

import (
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/automation/erase"
)

func (s *server) erasureRoutes() {
	startsJob[dataset.ErasureRequest, dataset.ErasureResult](s, "startErasure", admin.path("/erasures"), app.EraseJob,
		"Remove items from the draft, every version, staging and every run; the job's result is an ErasureResult")
	startsJob[erase.RunRequest, eval.Run](s, "startRunDeletion", admin.path("/run-deletions"), app.DeleteRunJob,
		"Delete a run that nothing needs; the job's result is the run")
}
