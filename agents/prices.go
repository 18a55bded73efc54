package agents

import (
	"strconv"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// Prices are a model's, for a million tokens, in any one currency.
type Prices struct {
	TextIn, TextOut, AudioIn, AudioOut float64
	CachedIn                           *float64 // nil if cached tokens cost what others do
}

const maxPrice = 1e9

func readPrices(value setting) *Prices {
	s := value.section("a model's prices")
	if !s.given() {
		return nil
	}
	defer s.close()
	p := &Prices{
		TextIn: readPrice(s.get("text_in")), TextOut: readPrice(s.get("text_out")),
		AudioIn: readPrice(s.get("audio_in")), AudioOut: readPrice(s.get("audio_out")),
	}
	if cached := s.get("cached_in"); cached.given() {
		p.CachedIn = new(readPrice(cached))
	}
	return p
}

func readPrice(s setting) float64 {
	if !s.is(yamlfile.Scalar, "a number such as 0.40") {
		return 0
	}
	price, err := strconv.ParseFloat(strings.TrimSpace(s.Text), 64)
	if inRange := price >= 0 && price <= maxPrice; err != nil || !inRange {
		s.fail(codeValue, "%s must be the price of a million tokens, such as 0.40, with no currency sign or comma, not %s", quote(s.key), quote(s.Text))
		return 0
	}
	return price
}
