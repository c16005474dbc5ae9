"""Ports and IP addresses in network byte order."""
from harness import Case, both_engines, build
from value_case import ValueCase

OWN = "net:peer(_,_,port:be16,ip:ip4,pointed:ip4,six:ip6,serial:be64,whole:ip6)"
FIRST, SECOND = "192.0.2.7", "192.0.2.130"


@both_engines
class Recorded(ValueCase):
    def test_a_probe_s_own_arguments(self):
        for flags in ["-O2"], ["-O1", "-g"]:
            self.assertEqual(self.values(OWN, build("network.c", *flags), flags=["--max-string", 2]),
                             [[8080, FIRST, FIRST, "2001:db8::1", 0x0102030405060708, "2001:db8::1"],
                              [443, SECOND, SECOND, "::ffff:10.1.2.3", 0x0102030405060708, "::ffff:10.1.2.3"]])

    def test_members_and_offsets(self):
        expected = {"four->sin_port:be16": 8080, "*(four+2):be16": 8080, "six->sin6_flowinfo:be32": 0xabcde,
                    "four->sin_addr:ip4": FIRST, "four->sin_addr.s_addr:ip4": FIRST, "four+4:ip4": FIRST,
                    "*(four+4):ip4": FIRST, "six->sin6_addr:ip6": "2001:db8::1", "six+8:ip6": "2001:db8::1",
                    "*(six+8):ip6": "2001:db8::1"}
        items = ",".join(f"v{i}={text}" for i, text in enumerate(expected))
        first = self.values(f"net:peer(four,six,_,_,_,_,_,_,{items})", build("network.c", "-g"))[0]
        self.assertEqual(dict(zip(expected, first[2:])), expected)

    def test_filters_see_the_values_live_and_stored(self):
        self.sdt("record", "-e", OWN, "-o", "all", "--", build("network.c"))
        for text, ports in [("port == 443", [443]), ("port > 1000", [8080]), (f"ip == {FIRST}", [8080]),
                            ("ip > '192.0.2.9'", [443]), ("ip != 192.0.2.128/25", [8080]), ('ip ~ "*.7"', [8080]),
                            ("six == 2001:DB8:0::1", [8080]), ("six == 10.0.0.0/8", [443]), ("ip == ::1", [])]:
            live = self.record(OWN, build("network.c"), flags=["--filter", text])
            for hits in live, self.sdt_json("show", "--filter", text, "all"):
                self.assertEqual([hit["args"]["port"] for hit in hits if "args" in hit], ports, text)


class Refused(Case):
    def test_what_cannot_be_such_a_value(self):
        for items, cause in [("_,_,port:ip4", "not an address"), ("four,x=four->sin_port:ip4", "the 4 bytes"),
                             ("four:ip6[2]", "takes no length"), ("four:bytes[n],_,n:be16", "network order")]:
            done = self.sdt("list", "-e", f"net:peer({items})", build("network.c", "-g"), status=2)
            self.assertIn(cause, done.stderr)
