package rules

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// An output is a kind of folder that a tool can make again.
type output int

const (
	notOutput output = iota
	buildOutput
	dependencies
)

// outputOf recognises a folder by its name and, where the name is an ordinary word, by the tool's file beside or in it.
func outputOf(folder string) output {
	name := filepath.Base(folder)
	for _, known := range []struct {
		output         output
		names, markers string
	}{
		{dependencies, "node_modules bower_components .tox .nox", ""},
		{dependencies, ".venv venv", name + "/pyvenv.cfg"},
		{dependencies, "vendor", "composer.json go.mod Gemfile"},
		{dependencies, "deps", "mix.exs"},
		{dependencies, "Pods", "Podfile"},
		{buildOutput, `build dist coverage htmlcov __pycache__ .pytest_cache .mypy_cache .ruff_cache .next .nuxt .svelte-kit
			.turbo .parcel-cache .gradle .dart_tool .zig-cache zig-out DerivedData`, ""},
		{buildOutput, "target", "Cargo.toml pom.xml build.sbt"},
		{buildOutput, "_build", "mix.exs dune-project conf.py"},
		{buildOutput, ".cache", "package.json"},
		{buildOutput, ".build", "Package.swift"},
		{buildOutput, "out", "tsconfig.json next.config.js next.config.mjs"},
	} {
		if !listed(known.names, name) {
			continue
		}
		marked := known.markers == ""
		for marker := range strings.FieldsSeq(known.markers) {
			marked = marked || exists(filepath.Join(filepath.Dir(folder), marker))
		}
		if marked {
			return known.output
		}
	}
	if filepath.Ext(name) == ".egg-info" {
		return buildOutput
	}
	return notOutput
}

// Signs of data: extensions, and names of files or folders. Packages ship tables
// and documents of their own, so among dependencies only a database counts.
const (
	databaseSigns = `.db .db3 .sqlite .sqlite3 .duckdb .mdb .accdb .ibd .myd .ldb .sst .rdb .aof .wt .realm pg_version ibdata1 wiredtiger .hg .svn .jj `
	dataSigns     = `.sql .dump .bak .backup .csv .tsv .jsonl .ndjson .parquet .arrow .feather .avro .xls .xlsx .ods .doc .docx .odt .ppt .pptx
		.pdf .psd .ipynb .h5 .hdf5 .npy .npz .pkl .pickle .pt .pth .ckpt .safetensors .gguf .onnx .rds .rdata .mat
		data datasets uploads backup backups storage dumps results checkpoints`
)

// disposable fails unless an ignored folder is a tool's output, and these files in it show no sign of data.
func disposable(ctx context.Context, folder string, files []string) error {
	kind := outputOf(folder)
	if kind == notOutput {
		return fmt.Errorf("%q is ignored, but is not known as build output or dependencies", folder)
	}
	signs := map[string]bool{}
	for sign := range strings.FieldsSeq(map[output]string{dependencies: databaseSigns, buildOutput: databaseSigns + dataSigns}[kind]) {
		signs[sign] = true
	}
	for _, file := range files {
		path := steps(strings.ToLower(file[len(folder):]))
		// The last extension may only say how the file is packed, as in users.sql.gz.
		name := strings.TrimSuffix(strings.TrimSuffix(path[len(path)-1], "-wal"), "-journal")
		data := signs[filepath.Ext(name)] || hasExtension(name, ".gz .bz2 .xz .zst .zip .old .1") && signs[filepath.Ext(strings.TrimSuffix(name, filepath.Ext(name)))]
		for _, step := range path {
			data = data || signs[step]
		}
		bareRepository := name == "head" && isFolder(filepath.Join(filepath.Dir(file), "objects"))
		if data || bareRepository || ctx.Err() != nil || holdsDatabase(file) {
			return fmt.Errorf("%q looks like data, which no build would bring back", file)
		}
	}
	return nil
}

// holdsDatabase reports whether a file is a SQLite database under any name, or cannot be told from one.
func holdsDatabase(path string) bool {
	const magic, smallestPage = "SQLite format 3\x00", 512
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size()%smallestPage != 0 {
		return err != nil
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head := make([]byte, len(magic))
	_, err = io.ReadFull(file, head)
	return err != nil || string(head) == magic
}
