package network

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"net/netip"
	"strings"
)

// javaProxy names the proxy to Java, which reads none of the usual variables.
func javaProxy(address netip.AddrPort, password string) []string {
	options := []string{"-Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]"}
	for _, scheme := range []string{"http", "https"} {
		options = append(options, fmt.Sprintf("-D%s.proxyHost=%s -D%[1]s.proxyPort=%[3]d", scheme, address.Addr(), address.Port()))
		if password != "" {
			options = append(options, fmt.Sprintf("-D%s.proxyUser=bridle -D%[1]s.proxyPassword=%s -Djdk.http.auth.tunneling.disabledSchemes=", scheme, password))
		}
	}
	// Since 3.9, Maven reads those only if it is told to.
	return []string{"JAVA_TOOL_OPTIONS=" + strings.Join(options, " "), "MAVEN_OPTS=-Daether.connector.http.useSystemProperties=true"}
}

// javaTrust names a file that holds a [javaTrustStore].
func javaTrust(path string) string {
	return fmt.Sprintf(`JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=%q -Djavax.net.ssl.trustStorePassword=changeit`, path)
}

// javaTrustStore returns certificates that are given in PEM as a JKS file, with Java's customary password.
func javaTrustStore(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	be := binary.BigEndian
	text := func(to []byte, s string) []byte { return append(be.AppendUint16(to, uint16(len(s))), s...) }
	var entries []byte
	var count uint32
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		count++
		entries = text(be.AppendUint32(entries, trustedCertificate), fmt.Sprint(count))
		entries = text(be.AppendUint64(entries, 0), "X.509") // the number is when it was added
		entries = append(be.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
	}
	store := append(be.AppendUint32(be.AppendUint32(be.AppendUint32(nil, magic), version), count), entries...)
	// The format's checksum starts with the password in UTF-16, and a fixed phrase.
	sum := sha1.Sum(append([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"), store...))
	return append(store, sum[:]...)
}
