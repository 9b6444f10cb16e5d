package verify

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// ResolverAt returns a resolver that asks only the DNS server at address, a "host:port".
func ResolverAt(address string) *net.Resolver {
	return &net.Resolver{
		PreferGo: true,
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
}

// checkDNS wants a name for ip that is under one of the suffixes and leads back to ip.
// Whoever holds an address can give it any name, but only the operator can make that name lead back.
func checkDNS(ctx context.Context, resolver *net.Resolver, ip netip.Addr, suffixes []string) finding {
	if len(suffixes) == 0 {
		return unproven
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	names, err := resolver.LookupAddr(ctx, ip.String())
	if failed(err) {
		return unproven
	}
	network := "ip6"
	if ip.Is4() {
		network = "ip4"
	}
	result := impostor
	for _, name := range names {
		if !isUnder(name, suffixes) {
			continue
		}
		addresses, err := resolver.LookupNetIP(ctx, network, name)
		if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == ip }) {
			return genuine
		}
		if failed(err) {
			result = unproven
		}
	}
	return result
}

// failed tells a lookup that got no answer from one whose answer is "no such name".
func failed(err error) bool {
	dnsErr, ok := errors.AsType[*net.DNSError](err)
	return err != nil && (!ok || !dnsErr.IsNotFound)
}

func isUnder(name string, suffixes []string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, "."+suffix) })
}
