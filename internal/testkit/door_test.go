package testkit

import (
	"net"
	"strings"
	"testing"
)

func TestFreeAddressesAreGivenToNoOtherListener(t *testing.T) {
	reserved := map[string]bool{}
	for _, address := range FreeAddresses(t, 200) {
		reserved[address] = true
	}
	for range 2000 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		if reserved[l.Addr().String()] {
			t.Fatalf("%s was given away", l.Addr())
		}
	}
}

func TestDoorClosesWhileAForkHoldsItsSocket(t *testing.T) {
	d := NewDoor(t, NewCollector(t).HTTP)
	for range 2 {
		d.Open()
		inherited, err := d.listener.File()
		if err != nil {
			t.Fatal(err)
		}
		defer inherited.Close()
		d.Close()
		if conn, err := net.Dial("tcp", strings.TrimPrefix(d.URL, "http://")); err == nil {
			conn.Close()
			t.Fatal("it is still open")
		}
	}
}
