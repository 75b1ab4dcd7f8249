package sheet

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode/utf16"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/sheet/xls"
)

// The parts of a workbook that are small enough to decode whole. Sheets and shared strings are streamed,
// which excelize does not do for a file of 500 MB, nor with the cells' types.
type (
	relationships struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		} `xml:"Relationship"`
	}
	workbookPart struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	stylesPart struct {
		Formats []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Styles []struct {
			Format int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
)

type xlsxBook struct {
	archive *Archive
	numbers numbers
	shared  sharedStrings
}

// scan hands a part's XML to use.
func (b *xlsxBook) scan(name string, use func(*xml.Decoder, *meter) error) error {
	body, err := b.archive.Open(name)
	if err != nil {
		return err
	}
	defer body.Close()
	in := &meter{Reader: body}
	err = use(xml.NewDecoder(in), in)
	_, malformed := errors.AsType[*xml.SyntaxError](err)
	switch {
	case errors.Is(err, errTooLong):
		return fault.New(fault.Invalid, "the workbook's part %s has a piece of more than 16 MB; copy the table into a new workbook", name)
	case malformed || errors.Is(err, io.EOF):
		return xls.ErrDamaged
	}
	return err
}

func decodePart[T any](b *xlsxBook, name string) (part T, err error) {
	err = b.scan(name, func(d *xml.Decoder, _ *meter) error { return d.Decode(&part) })
	if fault.CodeOf(err) == fault.Internal {
		err = xls.ErrDamaged
	}
	return part, err
}

// related returns the parts that one refers to, by the id of the reference and by the last word of its type.
func (b *xlsxBook) related(name string) (byID, byType map[string]string, _ error) {
	folder, base := path.Split(name)
	list, err := decodePart[relationships](b, folder+"_rels/"+base+".rels")
	byID, byType = map[string]string{}, map[string]string{}
	for _, r := range list.All {
		target, fromRoot := strings.CutPrefix(r.Target, "/")
		if !fromRoot {
			target = path.Join(folder, target)
		}
		if byType[path.Base(r.Type)] = target; path.Base(r.Type) == "worksheet" {
			byID[r.ID] = target
		}
	}
	return byID, byType, err
}

func isXLSX(in *input) (bool, error) {
	if zipped, err := isZip(in); !zipped {
		return false, err
	}
	a, err := in.archive()
	return err == nil && a.files["[Content_Types].xml"] != nil, err
}

func (f *File) readXLSX(in *input) error {
	a, err := in.archive()
	if err != nil {
		return err
	}
	b := &xlsxBook{archive: a}
	f.cleanup = append(f.cleanup, b.shared.close)
	_, root, err := b.related("")
	if err != nil {
		return err
	}
	name := root["officeDocument"]
	if !strings.HasSuffix(name, ".xml") || strings.HasPrefix(name, "word/") || strings.HasPrefix(name, "ppt/") {
		return fault.New(fault.Invalid, "the file is an Office document but not an .xlsx workbook; save the table as .xlsx or .csv")
	}
	book, err := decodePart[workbookPart](b, name)
	if err != nil {
		return err
	}
	sheets, parts, err := b.related(name)
	if err != nil {
		return err
	}
	b.numbers = numbers{formats: map[int]string{}, date1904: book.Properties.Date1904}
	if err := errors.Join(b.readStyles(parts["styles"]), b.readSharedStrings(parts["sharedStrings"])); err != nil {
		return err
	}
	for part := range a.Names() {
		if path.Base(path.Dir(part)) == "media" {
			f.notePictures()
			break
		}
	}
	var tabs []tab
	for _, s := range book.Sheets {
		if part := sheets[s.ID]; part != "" {
			tabs = append(tabs, tab{s.Name, s.State != "" && s.State != "visible", b.rows(part)})
		}
	}
	return f.choose(tabs)
}

func (b *xlsxBook) readStyles(name string) error {
	if b.archive.files[name] == nil {
		return nil
	}
	part, err := decodePart[stylesPart](b, name)
	for _, format := range part.Formats {
		b.numbers.formats[format.ID] = format.Code[:min(len(format.Code), 255)]
	}
	for _, style := range part.Styles {
		b.numbers.styles = append(b.numbers.styles, style.Format)
	}
	return err
}

func (b *xlsxBook) readSharedStrings(name string) error {
	if b.archive.files[name] == nil {
		return nil
	}
	return b.scan(name, func(d *xml.Decoder, in *meter) error {
		return eachElement(d, func(e xml.StartElement) error {
			if e.Name.Local != "si" {
				return nil
			}
			in.reset()
			content, err := readContent(d)
			if err != nil {
				return err
			}
			return b.shared.add(unescapeXLSX(content.text))
		})
	})
}

// eachElement visits the start of each element that visit itself has not read, to the end of the part.
func eachElement(d *xml.Decoder, visit func(xml.StartElement) error) error {
	for last := false; ; {
		token, err := d.RawToken()
		switch t := token.(type) {
		case nil:
			if last && errors.Is(err, io.EOF) {
				return nil
			}
			return err
		case xml.EndElement:
			last = t.Name.Local == "worksheet" || t.Name.Local == "sst"
		case xml.StartElement:
			if err := visit(t); err != nil {
				return err
			}
		}
	}
}

// content is what a cell or a shared string holds.
type content struct {
	text       string
	hasFormula bool
	hasValue   bool
}

// readContent reads to the end of the element that has just started, leaving out formulas and phonetic hints.
func readContent(d *xml.Decoder) (c content, _ error) {
	var text, value []byte
	inside, phonetic := "", false
	for depth := 1; depth > 0; {
		token, err := d.RawToken()
		switch t := token.(type) {
		case nil:
			return c, err
		case xml.StartElement:
			depth++
			inside = t.Name.Local
			phonetic, c.hasFormula, c.hasValue = phonetic || inside == "rPh", c.hasFormula || inside == "f", c.hasValue || inside == "v"
		case xml.EndElement:
			depth--
			inside, phonetic = "", phonetic && t.Name.Local != "rPh"
		case xml.CharData:
			if inside == "v" {
				value = append(value, t...)
			} else if inside == "t" && !phonetic {
				text = append(text, t...)
			}
		}
	}
	c.text = cmp.Or(string(text), string(value))
	return c, nil
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (b *xlsxBook) rows(part string) rows {
	return produce(func(emit func(Row) bool) error {
		out := rowBuilder{emit: emit}
		line, column := 0, -1
		err := b.scan(part, func(d *xml.Decoder, in *meter) error {
			return eachElement(d, func(e xml.StartElement) error {
				in.reset()
				// A row or a cell that does not give its place follows the one before.
				switch place := attribute(e, "r"); e.Name.Local {
				case "row":
					line, column = line+1, -1
					if place != "" {
						line, _ = strconv.Atoi(place)
					}
				case "c":
					if column++; place != "" {
						column = columnOf(place)
					}
					cell, err := b.cell(d, e)
					if err != nil {
						return err
					}
					return out.add(line, column, cell)
				}
				return nil
			})
		})
		if err == nil {
			out.flush()
		}
		return err
	})
}

// columnOf returns the column of a place such as C7, from 0.
func columnOf(place string) int {
	n := 0
	for i := 0; i < min(len(place), 4) && place[i] >= 'A' && place[i] <= 'Z'; i++ {
		n = n*26 + int(place[i]-'A') + 1
	}
	return n - 1
}

func (b *xlsxBook) cell(d *xml.Decoder, e xml.StartElement) (Cell, error) {
	c, err := readContent(d)
	kind := attribute(e, "t")
	switch {
	case err != nil:
		return Cell{}, err
	// Excel stores a picture in a cell as an error with metadata, and WPS as a formula whose result is its own text.
	case kind == "e" && c.text == "#VALUE!" && attribute(e, "vm") != "" || c.hasFormula && strings.HasPrefix(c.text, "=DISPIMG("):
		return Cell{"holds a picture, which is not read; " + pictureAdvice, Broken}, nil
	case c.hasFormula && c.text == "" && (kind != "str" || !c.hasValue):
		return Cell{"holds a formula that was never calculated; open the workbook in Excel and save it", Broken}, nil
	case c.text == "":
		return Cell{}, nil
	case kind == "str" || kind == "inlineStr":
		return Cell{unescapeXLSX(c.text), Text}, nil
	case kind == "b":
		return booleanCell(c.text == "1" || c.text == "true"), nil
	case kind == "e":
		return errorCell(c.text), nil
	case kind == "d":
		return Cell{strings.TrimSuffix(c.text, "T00:00:00"), Date}, nil
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(c.text), 64)
	switch {
	case err != nil:
		return Cell{}, xls.ErrDamaged
	case kind == "s":
		return b.shared.cell(int(value))
	case len(c.text) > 15 && strings.Trim(c.text, "-0123456789") == "": // other programs store more digits than Excel can
		return Cell{c.text, Number}, nil
	}
	style, _ := strconv.Atoi(attribute(e, "s"))
	return b.numbers.cell(value, style), nil
}

// escapeAt reads the UTF-16 unit that text starts with, if it is written as _xHHHH_.
func escapeAt(text string) (unit rune, ok bool) {
	if len(text) < 7 || text[:2] != "_x" || text[6] != '_' {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(n), err == nil
}

func unescapeXLSX(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	var out strings.Builder
	for text != "" {
		unit, ok := escapeAt(text)
		if !ok {
			out.WriteByte(text[0])
			text = text[1:]
			continue
		}
		text = text[7:]
		if low, ok := escapeAt(text); ok && utf16.IsSurrogate(unit) {
			unit, text = utf16.DecodeRune(unit, low), text[7:]
		}
		out.WriteRune(unit)
	}
	return out.String()
}
