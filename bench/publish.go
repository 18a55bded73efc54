package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/callengine/callengine/internal/command/bench"
)

// publish takes every row in the folder, whenever it was measured. It prints
// them, draws the chart, and fills in the page that is named after the folder.
func publish(folder string) error {
	sheets, err := readSheets(folder)
	if err != nil {
		return err
	}
	var panels []bench.Panel
	for _, s := range sheets {
		fmt.Printf("\n%s\n", s.markdown())
		panels = append(panels, s.Panels...)
	}
	fmt.Println()
	for _, s := range sheets {
		for _, c := range s.Checks {
			fmt.Printf("%-6s %-9s %s: %s (%s)\n", map[bool]string{true: "met", false: "MISSED"}[c.Met], s.Row, c.What, c.Measured, c.Target)
		}
	}
	chart, pagePath := filepath.Join(folder, "chart.svg"), filepath.Clean(folder)+".md"
	if err := os.WriteFile(chart, []byte(bench.BarChart("Real calls on loopback, and a scripted model. Shorter is better.", panels)), 0o644); err != nil {
		return err
	}
	log.Print("\nThe chart is ", chart)
	page, err := os.ReadFile(pagePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	filled, err := fillIn(string(page), sheets)
	if err != nil {
		return fmt.Errorf("%s: %w", pagePath, err)
	}
	return os.WriteFile(pagePath, []byte(filled), 0o644)
}

func readSheets(folder string) (sheets []sheet, err error) {
	for _, row := range rows {
		data, err := os.ReadFile(filepath.Join(folder, row.name+".json"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var s sheet
		if err := errors.Join(err, json.Unmarshal(data, &s)); err != nil {
			return nil, fmt.Errorf("%s.json: %w", row.name, err)
		}
		sheets = append(sheets, s)
	}
	return sheets, nil
}

// fillIn puts each row's table between its two markers.
func fillIn(page string, sheets []sheet) (string, error) {
	for _, s := range sheets {
		begin, end := "<!-- "+s.Row+" -->", "<!-- /"+s.Row+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return "", fmt.Errorf("it lacks %s and %s, between which that table goes", begin, end)
		}
		page = before + begin + "\n" + s.markdown() + "\n" + end + after
	}
	return page, nil
}

func (s *sheet) markdown() string {
	var text strings.Builder
	for i, cells := range s.Table {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "%s|\n", strings.Repeat("|---", len(cells)))
		}
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(&text, "\n%s\n", warning)
	}
	m := s.Machine
	fmt.Fprintf(&text, "\n<sub>Row `%s`, at %s, on %d cores of %s.</sub>", s.Row, m.Commit, m.Cores, m.CPU)
	return text.String()
}
