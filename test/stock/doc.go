// Package stock lets tests run unmodified Hadoop, its frameworks and the servers that they need, beside Bobbin.
//
// The software is pinned by the files in this directory and kept in a cache outside the
// repository, which [Fetch] fills. The kernel for package vm is kept there too.
// A test that needs something absent is skipped with the reason;
// `make test` lists those skips, and fails on them under CI.
//
// What always holds: a directory in the cache is complete or absent; every daemon listens on
// loopback only, or needs [MainIsolated]; and no process started here, nor any descendant,
// outlives the test binary, however that ends.
package stock
