package main

import (
	"os"
	"strings"
	"testing"
)

func TestThePageHasAPlaceForEveryRow(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	var sheets []sheet
	for _, row := range rows {
		sheets = append(sheets, sheet{Row: row.name, Table: [][]string{{"of " + row.name, "Median"}, {"A reply", "1 ms"}}})
	}
	once, err := fillIn(string(page), sheets)
	if err != nil || !strings.Contains(once, "| of wait | Median |\n|---|---|\n| A reply | 1 ms |\n") {
		t.Fatalf("got %v and\n%s", err, once)
	}
	if twice, _ := fillIn(once, sheets); twice != once {
		t.Error("filling it in again changed it")
	}
}

func TestThePageShowsWhatWasMeasured(t *testing.T) {
	page, _ := os.ReadFile("../docs/performance.md")
	sheets, err := readSheets("../docs/performance")
	if err != nil {
		t.Fatal(err)
	}
	if filled, err := fillIn(string(page), sheets); err != nil || filled != string(page) {
		t.Errorf("a table differs from its JSON file: run bench/measure.sh --publish (%v)", err)
	}
}
