package report

import (
	"cmp"
	"path/filepath"
	"slices"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/privacy"
)

// Project is the threads that ran in one repository, with its worktrees, or in one folder outside any.
type Project struct {
	// Name is empty for the threads that Codex's history does not have.
	Name string `json:"name"`
	Group
	Calls int `json:"calls"`
}

// NameTasks gives each task its project and its thread's title, and adds up the projects.
// Records hold neither a path nor a prompt, so both come from Codex's history.
func (r *Report) NameTasks(codexHome string) error {
	var ids []string
	for _, task := range r.Tasks {
		ids = append(ids, task.ThreadID)
	}
	threads, err := rollout.Describe(codexHome, ids)
	names := projectNames(threads)
	for id, thread := range threads {
		if privacy.HasSecret(thread.Title) { // a page gets passed on
			threads[id] = rollout.Thread{Folder: thread.Folder}
		}
	}
	for _, task := range r.Tasks {
		task.Project, task.Title = names[threads[task.ThreadID].Folder], threads[task.ThreadID].Title
	}
	for _, tasks := range groupBy(r.Tasks, func(t *Task) string { return t.Project }) {
		s := sum(tasks)
		s.Threads = len(groupBy(tasks, threadID))
		r.Projects = append(r.Projects, Project{tasks[0].Project, s.Group, s.calls})
	}
	slices.SortStableFunc(r.Projects, func(a, b Project) int { return cmp.Compare(b.Cost.USD, a.Cost.USD) })
	return err
}

// projectNames names the project of each thread's folder: by its last step, or by its
// whole path if two projects share that. A folder that is gone, as Codex's own worktrees
// soon are, has only its last step.
func projectNames(threads map[string]rollout.Thread) map[string]string {
	roots, rootsByName := map[string]string{}, map[string][]string{}
	for _, thread := range threads {
		if _, done := roots[thread.Folder]; done || thread.Folder == "" {
			continue
		}
		roots[thread.Folder] = filepath.Base(thread.Folder)
		if folder, err := filepath.EvalSymlinks(thread.Folder); err == nil {
			root := privacy.MainWorktree(folder)
			if name := filepath.Base(root); !slices.Contains(rootsByName[name], root) {
				rootsByName[name] = append(rootsByName[name], root)
			}
			roots[thread.Folder] = root
		}
	}
	for folder, root := range roots {
		if name := filepath.Base(root); len(rootsByName[name]) < 2 {
			roots[folder] = name
		}
	}
	return roots
}
