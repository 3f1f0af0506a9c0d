package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

const notWaiting = "nothing with this id is waiting: it has been answered, has timed out, or its turn has stopped; list what waits now"

func (a *API) waitRoutes() {
	route(a, "GET /v1/sessions/{id}/approvals", "list-approvals", http.StatusOK, "List the calls and changes that wait for approval", listWaiting[store.Approval](a))
	route(a, "POST /v1/sessions/{id}/approvals/{approval}", "answer-approval", http.StatusNoContent, "Allow a call once or keep its changes, or reject it", withSession(a, a.approve))
	route(a, "GET /v1/sessions/{id}/questions", "list-questions", http.StatusOK, "List the model's questions that wait", listWaiting[store.Questions](a))
	route(a, "POST /v1/sessions/{id}/questions/{question}", "answer-questions", http.StatusNoContent, "Answer one call's questions", withSession(a, a.answer))
}

func listWaiting[R store.Request](a *API) func(context.Context, *sessionPage) (*response[Page[R]], error) {
	return withSession(a, func(ctx context.Context, s store.Session, in *sessionPage) (*response[Page[R]], error) {
		requests, err := store.Unanswered[R](ctx, a.store, s.ID)
		if err != nil {
			return nil, err
		}
		return pageOf(in.Paging, requests, func(r R) string { return r.Wait().ID })
	})
}

func waiting[R store.Request](ctx context.Context, a *API, session, id string) (none R, _ error) {
	requests, err := store.Unanswered[R](ctx, a.store, session)
	if at := slices.IndexFunc(requests, func(r R) bool { return r.Wait().ID == id }); at >= 0 {
		return requests[at], nil
	}
	return none, cmp.Or[error](err, huma.Error404NotFound(notWaiting))
}

type answerApprovalRequest struct {
	InSession
	Approval string `path:"approval"`
	Body     struct {
		Outcome    event.Outcome `json:"outcome" enum:"allowed-once,rejected"`
		Reason     string        `json:"reason,omitempty" maxLength:"4096" doc:"The model reads it, if the call is rejected"`
		ForSession bool          `json:"for_session,omitempty" doc:"Also add the approval's rules for the rest of the session"`
	}
}

func (a *API) approve(ctx context.Context, s store.Session, in *answerApprovalRequest) (*nothing, error) {
	asked, err := waiting[store.Approval](ctx, a, s.ID, in.Approval)
	if err != nil {
		return nil, err
	}
	if in.Body.ForSession && (asked.Rules == nil || in.Body.Outcome != event.AllowedOnce) {
		return nil, huma.Error422UnprocessableEntity("for_session goes only with allowed-once, for an approval that lists rules; the approval still waits")
	}
	approval := event.Approval{Outcome: in.Body.Outcome, By: cmp.Or(s.Principal, "the operator"), Reason: in.Body.Reason}
	return nil, orNotFound(a.store.Answer(ctx, s.ID, in.Approval, store.Answer{Approval: approval, ForSession: in.Body.ForSession}), notWaiting)
}

type answerQuestionsRequest struct {
	InSession
	Question string `path:"question"`
	Body     struct {
		Answers []host.Answer `json:"answers" doc:"A question that is left out is declined"`
	}
}

func (a *API) answer(ctx context.Context, s store.Session, in *answerQuestionsRequest) (*nothing, error) {
	asked, err := waiting[store.Questions](ctx, a, s.ID, in.Question)
	if err != nil {
		return nil, err
	}
	for _, answer := range in.Body.Answers {
		if why := answerError(asked.Questions, answer); why != "" {
			return nil, huma.Error422UnprocessableEntity(fmt.Sprintf("the answer %.80q %s; the questions still wait", answer.ID, why))
		}
	}
	return nil, orNotFound(a.store.Answer(ctx, s.ID, in.Question, store.Answer{Answers: in.Body.Answers}), notWaiting)
}

// answerError says what is wrong with an answer, if anything is.
func answerError(questions []host.Question, answer host.Answer) string {
	at := slices.IndexFunc(questions, func(q host.Question) bool { return q.ID == answer.ID })
	switch {
	case at < 0:
		return "has the id of no question"
	case len(answer.Selected) > 1 && !questions[at].MultiSelect:
		return "can select only one option"
	case slices.ContainsFunc(answer.Selected, func(o string) bool { return !slices.Contains(questions[at].Options, o) }):
		return fmt.Sprintf("can select only from %q, and takes other words as text", questions[at].Options)
	}
	return ""
}
