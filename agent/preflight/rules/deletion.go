package rules

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/git"
	"jevctl/agent/util/humanize"
	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

// maxCompared bounds the size of a file that is compared with git's copy.
const maxCompared = 64 << 20

// A target is a path that the action destroys, with the files in it.
type target struct {
	path  string
	files []string
}

// destroy notes a path for the git check, after looking at what git would not show.
func (in *inspection) destroy(path string) {
	isProtected := protectedName
	for folder := path; folder != in.workspace; folder = filepath.Dir(folder) {
		if folder != path && exists(filepath.Join(folder, ".git")) {
			in.find(Unrecoverable, "%q is in a nested repository", path)
			return
		}
		// Packages come with their authors' CI definitions, which run nothing here.
		if outputOf(folder) == dependencies {
			isProtected = privateName
		}
	}
	t, walked := target{path: path}, 0
	err := filepath.WalkDir(path, func(inner string, entry fs.DirEntry, err error) error {
		if inner == path && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		in.watched = append(in.watched, inner)
		switch walked++; {
		case err != nil:
			return err
		case walked > maxWalked:
			return errors.New("it holds too many files")
		case isProtected(entry.Name()):
			in.find(Protected, "%q is protected", inner)
			return fs.SkipAll
		case !entry.IsDir():
			t.files = append(t.files, inner)
		}
		return in.ctx.Err()
	})
	if err != nil {
		in.find(Unrecoverable, "%q could not be looked through: %v", path, err)
	}
	in.doomed = append(in.doomed, t)
}

// recoverable fails unless each target is ignored build output, or committed byte for byte.
func (in *inspection) recoverable() error {
	if len(in.doomed) == 0 {
		return nil
	}
	repo, err := git.Open(in.ctx, in.workspace, in.places.WritableFolders())
	if err != nil {
		return err
	}
	// A repository of dotfiles ignores all else that the user owns.
	if realpath.WithinFold(in.home, repo.Root) {
		return errors.New("the repository holds the home folder, where ignored does not mean disposable")
	}
	folders := in.doomedFolders()
	sources, err := ignoredBy(in.ctx, repo, folders)
	if err != nil {
		return err
	}
	if sources[0] != "" && in.workspace != repo.Root {
		return errors.New("the repository around the workspace ignores all of it")
	}
	var paths, files []string
	committed, generated := 0, 0
	for _, t := range in.doomed {
		// The outermost ignored folder says what the target is: "uploads/build" is an upload.
		i := 1
		for i < len(folders) && (sources[i] == "" || !realpath.Within(t.path, folders[i])) {
			i++
		}
		if i == len(folders) {
			if len(t.files) == 0 {
				return fmt.Errorf("%q is neither ignored build output nor committed", t.path)
			}
			paths, files, committed = append(paths, t.path), append(files, t.files...), committed+len(t.files)
			continue
		}
		if err := disposable(in.ctx, filepath.Clean(folders[i]), t.files); err != nil {
			return err
		}
		generated += len(t.files)
		// The coding agent can edit a .gitignore without any review, so a rule counts only once it is committed.
		if source := sources[i]; realpath.Within(source, repo.Root) && !realpath.Within(source, filepath.Join(repo.Root, ".git")) {
			paths, files = append(paths, source), append(files, source)
		}
	}
	in.note("The action deletes or overwrites %s that git can restore byte for byte, and %s of ignored build output or "+
		"dependencies with no sign of data among them. It destroys nothing else.", humanize.Plural(committed, "file"), humanize.Plural(generated, "file"))
	return compareWithHead(in.ctx, repo, paths, files)
}

// doomedFolders returns the workspace and each folder from there to a target, outer ones first.
func (in *inspection) doomedFolders() []string {
	folders := []string{in.workspace}
	for _, t := range in.doomed {
		if info, err := os.Lstat(t.path); err != nil { // tell git that a missing path means a folder
			folders = append(folders, t.path+string(filepath.Separator))
		} else if info.IsDir() {
			folders = append(folders, t.path)
		}
		for folder := filepath.Dir(t.path); folder != in.workspace; folder = filepath.Dir(folder) {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// ignoredBy returns, for each path, the file whose rule ignores it, or "". A folder that holds a tracked file is not ignored.
func ignoredBy(ctx context.Context, repo *git.Repo, paths []string) ([]string, error) {
	out, err := repo.Output(ctx, "check-ignore", append([]string{"--verbose", "--non-matching", "--"}, paths...)...)
	if failure, ok := errors.AsType[*git.Error](err); ok && failure.Code == 1 {
		return make([]string, len(paths)), nil
	}
	if err != nil {
		return nil, err
	}
	var sources []string
	for line := range strings.Lines(string(out)) {
		// "source:line:pattern\tpath", where a source may start with a drive and is quoted if it is unusual.
		drive := filepath.VolumeName(line)
		source, rest, _ := strings.Cut(line[len(drive):], ":")
		number, pattern, _ := strings.Cut(rest, ":")
		if source == "" || source[0] == '"' || strings.Trim(number, "0123456789") != "" || strings.HasPrefix(pattern, "!") {
			sources = append(sources, "")
		} else {
			sources = append(sources, filepath.Clean(absolute(repo.Root, drive+source)))
		}
	}
	if len(sources) != len(paths) {
		return nil, errors.New("git did not say of each path whether it is ignored")
	}
	return sources, nil
}

// compareWithHead fails unless the last commit holds each of the files, which lie under the paths.
// It compares the bytes itself, since git calls a file unmodified when a filter or a
// conversion of line ends drops the difference, or when it was told not to look.
func compareWithHead(ctx context.Context, repo *git.Repo, paths, files []string) error {
	if len(files) == 0 {
		return nil
	}
	args := []string{"-r", "-z", "HEAD", "--"}
	for _, path := range paths {
		args = append(args, ":(literal)"+path)
	}
	out, err := repo.Output(ctx, "ls-tree", args...)
	if err != nil {
		return err
	}
	blobs := map[string]string{}
	for _, entry := range git.Fields(out) {
		about, name, _ := strings.Cut(entry, "\t")
		_, blobs[filepath.Join(repo.Root, name)], _ = strings.Cut(about, " blob ")
	}
	for _, file := range files {
		if ctx.Err() != nil || blobs[file] == "" || !isBlob(file, blobs[file]) {
			return fmt.Errorf("git has no copy of the present state of %q", file)
		}
	}
	return nil
}

// isBlob reports whether a file or link has the content that git knows by this id.
func isBlob(path, id string) bool {
	sum := sha1.New()
	if len(id) == 2*sha256.Size {
		sum = sha256.New()
	}
	if link, err := os.Readlink(path); err == nil {
		fmt.Fprintf(sum, "blob %d\x00%s", len(link), link)
	} else if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxCompared {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		fmt.Fprintf(sum, "blob %d\x00", info.Size())
		_, _ = io.Copy(sum, file) // a short read gives another id
	}
	return hex.EncodeToString(sum.Sum(nil)) == id
}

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
		if match.Listed(known.names, name) && (known.markers == "" || slices.ContainsFunc(under(filepath.Dir(folder), known.markers), exists)) {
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
	signs := strings.Fields(map[output]string{dependencies: databaseSigns, buildOutput: databaseSigns + dataSigns}[kind])
	isSign := func(name string) bool { return slices.Contains(signs, name) }
	for _, file := range files {
		path := steps(strings.ToLower(file[len(folder):]))
		// The last extension may only say how the file is packed, as in users.sql.gz.
		name := strings.TrimSuffix(strings.TrimSuffix(path[len(path)-1], "-wal"), "-journal")
		packed := hasExtension(name, ".gz .bz2 .xz .zst .zip .old .1") && isSign(filepath.Ext(strings.TrimSuffix(name, filepath.Ext(name))))
		data := packed || isSign(filepath.Ext(name)) || slices.ContainsFunc(path, isSign)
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
