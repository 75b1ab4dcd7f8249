package eval

import (
	"fmt"
	"regexp"
	"slices"

	"evalgate/pkg/fault"
)

var (
	anyPath = regexp.MustCompile(`^(\.\.?)?/[^\n]*$`)
	// A prompt may well start with a slash, as /no_think does, so there an absolute path needs an ending too.
	textPath = regexp.MustCompile(`^(\.\.?/[^\n]+|/[^\n]*\.[A-Za-z0-9]{1,8})$`)
)

// IsPath reports whether a suite's dataset or baseline is a file: whether it starts with ./ or ../ or /.
func IsPath(setting string) bool { return anyPath.MatchString(setting) }

// FileRole says what a suite wants from a file.
type FileRole string

// The roles.
const (
	DatasetFile  FileRole = "dataset"
	BaselineFile FileRole = "baseline"
	TextFile     FileRole = "text"
)

// File is a setting that names a file. Path is relative to the suite.
type File struct {
	Setting, Path string
	Role          FileRole

	value *string
}

// Files lists the settings that name a file.
func (s *Suite) Files() []File {
	var files []File
	add := func(setting string, role FileRole, value *string, path *regexp.Regexp) {
		if path.MatchString(*value) {
			files = append(files, File{setting, *value, role, value})
		}
	}
	add("dataset", DatasetFile, &s.Dataset, anyPath)
	add("agent.system", TextFile, &s.Agent.System, textPath)
	for i := range s.Evaluators {
		add(fmt.Sprintf("evaluators[%d].rubric", i), TextFile, &s.Evaluators[i].Rubric, textPath)
	}
	if s.Gate != nil {
		add("gate.baseline", BaselineFile, &s.Gate.Baseline, anyPath)
	}
	return files
}

// SuiteFolder is the key of Request.Files under which a suite with code has the absolute path of its own folder.
const SuiteFolder = "."

// WithFiles returns the suite with what its files stand for, as Request.Files gives it. It reads no file, and refuses
// a path that is not given. A baseline file that does not exist yet stays a path, so that the gate can say how to write it.
func (s Suite) WithFiles(given map[string]string) (Suite, error) {
	s.Folder = given[SuiteFolder]
	s.Evaluators = slices.Clone(s.Evaluators)
	if s.Gate != nil {
		s.Gate = new(*s.Gate)
	}
	var problems []fault.Problem
	for _, file := range s.Files() {
		value, found := given[file.Setting]
		switch {
		case !found:
			problem := fault.Problem{Field: file.Setting, Message: fmt.Sprintf("names the file %.200q", file.Path)}
			problems = append(problems, problem.Advise("only a suite file given to %s can do that; "+fileAlternatives[file.Role], fault.Action("eval")))
		case value != "":
			*file.value = value
		}
	}
	if problems != nil {
		return s, refuseSuite(problems)
	}
	return s, nil
}

var fileAlternatives = map[FileRole]string{
	DatasetFile:  "import it, and name the dataset",
	BaselineFile: "write approved",
	TextFile:     "write the text itself",
}
