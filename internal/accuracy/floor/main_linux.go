// Command floor is the least that a load generator can do: one epoll loop that
// sends one fixed request again and again, and reads each reply to its end
// without looking at it. Its CPU time is what the kernel charges any client.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

type load struct {
	server      unix.SockaddrInet4
	request     []byte
	requests    int
	concurrency int
	rate        float64 // a second; 0 in a closed loop
}

func main() {
	var l load
	var addr netip.AddrPort
	flag.TextVar(&addr, "addr", addr, "the simulator's IPv4 address and port")
	flag.IntVar(&l.requests, "requests", 1, "requests to send")
	flag.IntVar(&l.concurrency, "concurrency", 0, "streams of a closed loop")
	flag.Float64Var(&l.rate, "rate", 0, "requests a second of an open loop")
	tokens := flag.Int("tokens", 128, "tokens in the prompt, and in the reply")
	flag.Parse()
	if !addr.Addr().Is4() || (l.concurrency > 0) == (l.rate > 0) || *tokens < 1 {
		log.Fatal("want -addr, and either -concurrency or -rate")
	}
	l.server = unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}
	body := fmt.Sprintf(`{"prompt":[%s1000],"max_tokens":%d,"stream":true,"stream_options":{"include_usage":true},"return_token_ids":true}`,
		strings.Repeat("1000,", *tokens-1), *tokens)
	l.request = fmt.Appendf(nil,
		"POST /v1/completions HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", addr, len(body), body)
	if err := l.run(); err != nil {
		log.Fatal(err)
	}
}

func (l *load) run() error {
	poller, err := unix.EpollCreate1(0)
	if err != nil {
		return err
	}
	ready, buf := make([]unix.EpollEvent, 256), make([]byte, 32<<10)
	start := time.Now()
	for sent, ended := 0, 0; ended < l.requests; {
		timeout := -1 // in milliseconds
		for ; sent < l.requests && (l.rate > 0 || sent-ended < l.concurrency); sent++ {
			if l.rate > 0 {
				if wait := float64(sent)/l.rate - time.Since(start).Seconds(); wait > 0 {
					timeout = int(wait*1000) + 1
					break
				}
			}
			if err := l.send(poller); err != nil {
				return err
			}
		}
		n, err := unix.EpollWait(poller, ready, timeout)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		for _, event := range ready[:n] {
			if n, err := unix.Read(int(event.Fd), buf); err != nil {
				return err
			} else if n == 0 {
				unix.Close(int(event.Fd))
				ended++
			}
		}
	}
	return nil
}

// send blocks, which on loopback is no longer than the calls take.
func (l *load) send(poller int) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	if err := unix.Connect(fd, &l.server); err != nil {
		return err
	}
	if _, err := unix.Write(fd, l.request); err != nil {
		return err
	}
	return unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}
