package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// suiteFile is a suite, and the request that starts it.
type suiteFile struct {
	eval.Suite
	path    string
	request eval.Request
}

// resolve returns where a path of the suite's leads.
func (s suiteFile) resolve(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return filepath.Join(filepath.Dir(s.path), path)
}

// loadSuite reads and checks a suite file. The request has its text and its default name.
func (a *app) loadSuite(parse eval.SuiteParser, path string) (eval.Suite, eval.Request, error) {
	text, err := a.readInput(path, eval.MaxSuiteBytes)
	if err == nil {
		text, err = withoutMark(text)
	}
	if err != nil {
		return eval.Suite{}, eval.Request{}, err
	}
	req := eval.Request{Suite: string(text), Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	suite, err := parse(text, req.Name)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return suite, req, err
}

// openSuite reads a suite file, and the prompts and rubrics that it names. flags has the command's overrides.
func (a *app) openSuite(path string, flags eval.Request) (*suiteFile, error) {
	return a.openSuiteWith(eval.ParseSuite, path, flags)
}

func (a *app) openSuiteWith(parse eval.SuiteParser, path string, flags eval.Request) (*suiteFile, error) {
	suite, file, err := a.loadSuite(parse, path)
	if err != nil {
		return nil, err
	}
	s := &suiteFile{Suite: suite, path: path, request: flags}
	s.request.Suite, s.request.Name, s.request.Files = file.Suite, file.Name, map[string]string{}
	if suite.Code() != nil && (a.endpoint == "" || a.here) {
		if s.request.Files[eval.SuiteFolder], err = filepath.Abs(filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
	if err := s.refuseBareFileNames(); err != nil {
		return nil, err
	}
	for _, named := range suite.Files() {
		if named.Role != eval.TextFile {
			continue
		}
		text, err := a.readInput(s.resolve(named.Path), eval.MaxSuiteBytes)
		if err == nil {
			text, err = withoutMark(text)
		}
		content := strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %s: %w", path, named.Setting, err)
		case content == "" || !utf8.ValidString(content):
			return nil, fault.New(fault.Invalid, "%s: %s: %s is empty, or is not UTF-8; save the text in it as UTF-8", path, named.Setting, named.Path)
		}
		s.request.Files[named.Setting] = content
	}
	return s, nil
}

var textFileName = regexp.MustCompile(`(?i)^[\w.~/\\:-]+\.(md|txt|prompt|j2|jinja2?|tmpl)$`)

// refuseBareFileNames catches a prompt or a rubric that was meant as a path. A model would be sent the name, and still answer.
func (s suiteFile) refuseBareFileNames() error {
	texts := map[string]string{"agent.system": s.Agent.System}
	for i, e := range s.Evaluators {
		texts[fmt.Sprintf("evaluators[%d].rubric", i)] = e.Rubric
	}
	for _, setting := range slices.Sorted(maps.Keys(texts)) {
		text := texts[setting]
		if !eval.IsPath(text) && (textFileName.MatchString(text) || len(filepath.Ext(text)) > 1 && exists(s.resolve(text))) {
			return fault.New(fault.Invalid, "%s: %s: %q would be sent as the text itself; a file's path starts with ./ or ../ or /", s.path, setting, text)
		}
	}
	return nil
}

// prepare gives the run's store the suite's dataset and baseline, and returns the dataset's name.
func (a *app) prepare(ctx context.Context, s *suiteFile) (string, error) {
	ref, err := a.datasetOf(ctx, s)
	if err == nil && a.here && a.endpoint != "" && !eval.IsPath(s.Dataset) {
		err = a.mirror(ctx, s.Suite, ref, &s.request)
	}
	if err == nil {
		err = a.adoptBaselineFile(ctx, s, ref.Name)
	}
	return ref.Name, err
}

// requireHere refuses a file that a stack would have to read.
func (a *app) requireHere(setting, path string) error {
	if a.endpoint == "" || a.here {
		return nil
	}
	return fault.New(fault.Invalid, "%s names the file %s, which only a run on this machine can use; add --here, or unset EVALGATE_ENDPOINT", setting, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
