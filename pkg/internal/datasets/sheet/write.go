package sheet

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"evalgate/pkg/fault"
)

// Writer writes rows, the first of which is the header. Close completes the file and leaves its destination open.
type Writer interface {
	Write(cells []Cell) error
	Close() error
}

// Guard puts an apostrophe before text that a spreadsheet would run as a formula on opening a CSV file.
// Unguard is its inverse.
func Guard(text string) string {
	if risky(text) {
		return "'" + text
	}
	return text
}

// Unguard removes the apostrophe that Guard adds.
func Unguard(text string) string {
	if rest, ok := strings.CutPrefix(text, "'"); ok && risky(rest) {
		return rest
	}
	return text
}

func risky(text string) bool {
	text = strings.TrimLeft(text, "' ")
	if text == "" || strings.IndexByte("=+-@\t\r", text[0]) < 0 {
		return false
	}
	return !isValue(Cell{Text: text})
}

type csvWriter struct{ out *bufio.Writer }

// NewCSV writes UTF-8 with the mark that Excel needs. It guards every cell.
func NewCSV(w io.Writer) Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString("\uFEFF") // a bufio.Writer keeps its error for the next write
	return csvWriter{out}
}

func (w csvWriter) Write(cells []Cell) error {
	line := w.out.AvailableBuffer()
	for i, cell := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		// Quoting every possible delimiter keeps the file whole where Excel expects another.
		text := Guard(cell.Text)
		if strings.ContainsAny(text, "\",;\t|\r\n") || text != strings.TrimSpace(text) || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		line = append(line, text...)
	}
	_, err := w.out.Write(append(line, "\r\n"...))
	return err
}

func (w csvWriter) Close() error { return w.out.Flush() }

// What Excel can hold. It counts a cell's length in UTF-16 units.
const (
	maxCellLength = 32767
	maxXLSXRows   = 1 << 20
)

const (
	schemas       = "http://schemas.openxmlformats.org/"
	mainNamespace = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	relationType  = schemas + "officeDocument/2006/relationships"
	relationsHead = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	contentType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// xlsxParts has names and contents. Style 1 is text, which stays text when it is edited; style 2 is a heading.
// The last part is left open for the rows.
var xlsxParts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + contentType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", relationsHead + `<Relationship Id="rId1" Type="` + relationType + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook ` + mainNamespace + ` xmlns:r="` + relationType + `"><bookViews><workbookView/></bookViews><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", relationsHead + `<Relationship Id="rId1" Type="` + relationType + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relationType + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet ` + mainNamespace + `><fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>` +
		`<xf numFmtId="49" fontId="1" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
	{"xl/worksheets/sheet1.xml", `<worksheet ` + mainNamespace + `><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`},
}

type xlsxWriter struct {
	archive *zip.Writer
	out     *bufio.Writer
	header  []string
	line    int
}

// NewXLSX writes a workbook of one sheet, which never holds a formula. It refuses a cell that Excel would cut.
// A column whose heading has the kind Text is formatted as text, so that 00420 typed into a new row keeps its zeros.
func NewXLSX(w io.Writer) (Writer, error) {
	x := &xlsxWriter{archive: zip.NewWriter(w)}
	for _, part := range xlsxParts {
		out, err := x.archive.Create(part[0])
		if err == nil {
			_, err = io.WriteString(out, xml.Header+part[1])
		}
		if err != nil {
			return nil, err
		}
		x.out = bufio.NewWriterSize(out, 64<<10)
	}
	return x, nil
}

func (x *xlsxWriter) start(header []Cell) {
	fmt.Fprint(x.out, "<cols>")
	for i, cell := range header {
		style := ""
		if cell.Kind == Text {
			style = ` style="1"`
		}
		x.header = append(x.header, cell.Text)
		fmt.Fprintf(x.out, `<col min="%d" max="%[1]d" width="28" customWidth="1"%s/>`, i+1, style)
	}
	fmt.Fprint(x.out, "</cols><sheetData>")
}

func (x *xlsxWriter) Write(cells []Cell) error {
	if x.line++; x.line == 1 {
		x.start(cells)
	} else if x.line > maxXLSXRows {
		return fault.New(fault.Invalid, "there are more rows than the %d that Excel holds; export as csv", maxXLSXRows)
	}
	line := strconv.Itoa(x.line)
	row := fmt.Appendf(x.out.AvailableBuffer(), `<row r="%s">`, line)
	for i, cell := range cells {
		if cell.Text == "" {
			continue
		}
		if len(cell.Text) > maxCellLength {
			if n := len(utf16.Encode([]rune(cell.Text))); n > maxCellLength {
				return fault.New(fault.Invalid, "row %d, column %q has %d characters, over Excel's limit of %d a cell; export as csv", x.line, x.header[i], n, maxCellLength)
			}
		}
		row = append(row, `<c r="`+ColumnLetters(i)+line...)
		switch {
		case x.line == 1:
			row = appendText(append(row, `" s="2"`...), cell.Text)
		case cell.Kind == Number:
			row = append(row, `"><v>`+cell.Text+`</v></c>`...)
		case cell.Kind == Boolean && cell.Text == "true":
			row = append(row, `" t="b"><v>1</v></c>`...)
		case cell.Kind == Boolean:
			row = append(row, `" t="b"><v>0</v></c>`...)
		default:
			row = appendText(append(row, `" s="1"`...), cell.Text)
		}
	}
	_, err := x.out.Write(append(row, "</row>"...))
	return err
}

// appendText ends a cell with its text. What XML cannot hold, or would change, is written as _xHHHH_.
func appendText(out []byte, text string) []byte {
	out = append(out, ` t="inlineStr"><is><t xml:space="preserve">`...)
	for i, r := range text {
		switch {
		case r == '<' || r == '>' || r == '&' || r == '\r':
			out = fmt.Appendf(out, "&#%d;", r)
		case r < ' ' && r != '\n' && r != '\t' || r == 0xFFFE || r == 0xFFFF || r == '_' && startsEscape(text[i:]):
			out = fmt.Appendf(out, "_x%04X_", r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, "</t></is></c>"...)
}

// startsEscape does not ask for the closing underscore, which the next character's own escape might supply.
func startsEscape(text string) bool {
	_, ok := escapeAt(text[:min(len(text), 6)] + "_")
	return ok
}

func (x *xlsxWriter) Close() error {
	fmt.Fprint(x.out, "</sheetData></worksheet>")
	return errors.Join(x.out.Flush(), x.archive.Close())
}
