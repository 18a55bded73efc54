package destination

import (
	"errors"
	"testing"
)

func TestAdmit(t *testing.T) {
	list, err := NewList([]string{" +1 (415)", "tel:2", "PBX.example.com", "sip:192.0.2.7:5070", "2001:db8::1"})
	if err != nil {
		t.Fatal(err)
	}
	for want, addresses := range map[error][]string{
		nil: {
			"tel:+14155550100", " TEL:+1 (415) 555-0100\n", "+1.415.555.0100", "2001", "sip:desk@pbx.example.com", "sips:desk@PBX.example.com:5061",
			"sip:+14155550100@pbx.example.com;user=phone", "sip:100@192.0.2.7:5070;transport=TCP", "sip:a@[2001:DB8:0::1]:5060", "sip:pbx.example.com",
		},
		ErrNotAllowed: {
			"tel:+19005550100", "tel:14155550100", "tel:+141", "tel:+2001", "sip:+14155550100@evil.example", "sip:a@pbx.example.com.evil.example",
			"sip:a@evilpbx.example.com", "sip:pbx.example.com@evil.example", "sip:a@192.0.2.7", "sip:a@192.0.2.7:5060", "sip:a@192.0.2.70:5070",
			"sip:+19005550100@pbx.example.com", "sip:1-900-555-0100@pbx.example.com", "sip:x19005550100@pbx.example.com",
		},
		ErrMalformed: {
			"", "tel:", "tel:+1415*72#19005550100", "tel:+1415;phone-context=+1900", "tel:+1415,19005550100", "tel:+1415555010019005550100", "tel:+1415５",
			"sip:a@pbx.example.com@evil.example", "sip:a@pbx.example.com;maddr=evil.example", "sip:a@pbx.example.com?Route=x", "sip:a:b@pbx.example.com",
			"sip:%2B1900@pbx.example.com", "sip:a@pbx.example.com\r\nRoute: x", "sip:a@pbx.example.com:99999", "sip:a@pbx.example.com>", "http://pbx.example.com",
		},
	} {
		for _, address := range addresses {
			a, err := list.Admit(address)
			if !errors.Is(err, want) {
				t.Errorf("%q gave %v, want %v", address, err, want)
			}
			if _, err := (List{}).Admit(address); !errors.Is(err, ErrNotAllowed) {
				t.Errorf("with no list, %q gave %v", address, err)
			}
			if want == nil {
				own, _ := NewList(append(a.Entries(), "+44"))
				if _, err := own.Admit(a.URI); err != nil {
					t.Errorf("%q is not covered by %q: %v", a.URI, a.Entries(), err)
				}
			}
		}
	}
}

func TestAListTakesNoWildcards(t *testing.T) {
	for _, entry := range []string{"", "+", "*", "+1*", "*.example.com", "192.0.2.0/24", "10.0.0", "desk@pbx.example.com"} {
		if _, err := NewList([]string{entry}); err == nil {
			t.Errorf("%q was taken", entry)
		}
	}
}
