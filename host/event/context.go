package event

// ContextMessage is text for the model that is neither the user's nor a
// call's result. The model sees it in a frame that names its source.
type ContextMessage struct {
	Source string `json:"source"`
	ID     string `json:"id,omitempty"`
	Text   string `json:"text"`
	// Queued is the number of the [InputQueued] event, if this is an inject.
	Queued int64 `json:"queued,omitempty"`
}

// SkillLoad says that a skill is loaded for the rest of the session.
type SkillLoad struct {
	Name string `json:"name"`
	// Dir is the folder of its other files, which may be read from now on.
	Dir string `json:"dir,omitempty"`
	// Text is its body, as the hooks left it.
	Text string `json:"text"`
}

// KnowledgeBind binds the session permanently to one version of a knowledge package.
type KnowledgeBind struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
	// Source is the package's file, as it was called then.
	Source string `json:"source"`
}
