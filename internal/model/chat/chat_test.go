package chat

import "testing"

func TestLimitField(t *testing.T) {
	for baseURL, want := range map[string]string{
		"https://api.openai.com/v1":                "max_completion_tokens",
		"https://Acme.OpenAI.azure.com:443/openai": "max_completion_tokens",
		"https://notopenai.com/api.openai.com":     "max_tokens",
		"http://127.0.0.1:8080/v1":                 "max_tokens",
		"::":                                       "max_tokens",
	} {
		if got := limitField(baseURL, nil); got != want {
			t.Errorf("limitField(%q) = %q", baseURL, got)
		}
	}
}
