// Package bench measures the built jevctl beside a bare reverse proxy and its peers,
// each a process of its own, on loopback. It holds benchmarks only; scripts/bench runs them.
//
// Its upstream and its Jev do no work at all. The scripted servers of the tests parse
// every request, and that time would be added to every target and flatter each ratio.
package bench
