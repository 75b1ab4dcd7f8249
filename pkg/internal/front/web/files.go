package web

import (
	"bytes"
	"io"
	"mime"
	"net/http"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/media"
	"evalgate/pkg/internal/kit/jsonval"
)

// received is a file that a form brought, once it is with the dataset's uploads.
type received struct {
	id, name string
	size     int64
	// types has what its content looks like, if that was seen, and then what the browser took it for.
	types []string
}

// hasFile reports whether a control's file was posted, or was sent straight to the store by the page's script.
func (v *visit) hasFile(control string) bool {
	return v.Form.Has(control+"-id") || v.r.MultipartForm != nil && len(v.r.MultipartForm.File[control]) > 0
}

func (v *visit) receive(control string) (received, error) {
	if id := v.word(control + "-id"); id != "" {
		return received{id, v.word(control + "-name"), int64(v.number(control + "-size")), []string{v.word(control + "-type")}}, nil
	}
	file, header, err := v.r.FormFile(control)
	if err != nil {
		return received{}, fault.New(fault.Invalid, "no file was sent; choose one, or drop it on the page")
	}
	defer file.Close()                                                    //nolint:errcheck // only read
	head, _ := io.ReadAll(io.NewSectionReader(file, 0, media.SniffBytes)) // the upload meets an error again
	id, err := v.client.Upload(v.ctx, v.Name, file, header.Size, v.progress())
	return received{id, header.Filename, header.Size, []string{media.Type(head), header.Header.Get("Content-Type")}}, err
}

// grantUpload tells the page's script where to PUT a file.
func grantUpload(v *visit) error {
	link, err := v.client.UploadLink(v.ctx, v.word("dataset"), int64(v.number("size")))
	if err != nil {
		return err
	}
	return v.answerJSON(jsonval.Encode(link))
}

// attachment starts a download at its first byte, so that a refusal before that can still be a page.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/octet-stream")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.w.Write(p)
}

// attach answers with the file that write produces. One that breaks off ends the connection, so it cannot pass for whole.
func (v *visit) attach(name string, write func(io.Writer) error) error {
	if v.Hosted() && v.hosting.Keep != nil {
		return v.attachThroughStore(name, write)
	}
	file := &attachment{w: v.w, name: name}
	err := write(file)
	if err != nil && file.begun {
		panic(http.ErrAbortHandler)
	}
	if err == nil {
		_, err = file.Write(nil)
	}
	return err
}

// attachThroughStore passes the gateway's limit on an answer by.
func (v *visit) attachThroughStore(name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	file, err := v.hosting.Keep(v.ctx, v.Project, v.Name, bytes.NewReader(content.Bytes()))
	if err != nil {
		return err
	}
	return v.download(file, name)
}

// download answers with one of the dataset's files, under a name. Hosted, the browser fetches it from the store.
func (v *visit) download(file, name string) error {
	if !v.Hosted() {
		return v.attach(name, func(w io.Writer) error { return v.client.Download(v.ctx, v.Name, file, w) })
	}
	return v.sendTo(v.client.DownloadLink(v.ctx, v.Name, file, name))
}

func (v *visit) sendTo(link dataset.Link, err error) error {
	if err != nil {
		return err
	}
	v.w.Header().Set("Cache-Control", "no-store")
	return v.redirect(link.URL)
}
