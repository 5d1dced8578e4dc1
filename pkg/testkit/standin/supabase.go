package standin

import (
	"context"
	"encoding/json"
	"net/http"
)

// A Database runs SQL, and returns the rows of its last statement.
type Database func(ctx context.Context, sql string) ([]map[string]string, error)

// Supabase stands in for the part of Supabase's management API that runs SQL,
// for the given access token and projects.
func Supabase(token string, projects map[string]Database) http.Handler {
	run := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := func(status int, body any) {
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		}
		refuse := func(status int, why string) { answer(status, map[string]string{"message": why}) }
		var request struct{ Query string }
		switch database := projects[r.PathValue("ref")]; {
		case r.Header.Get("Authorization") != "Bearer "+token:
			refuse(http.StatusUnauthorized, "Unauthorized")
		case database == nil:
			refuse(http.StatusNotFound, "Project not found")
		case json.NewDecoder(r.Body).Decode(&request) != nil:
			refuse(http.StatusBadRequest, "The body is not JSON")
		default:
			rows, err := database(r.Context(), request.Query)
			if err != nil {
				refuse(http.StatusBadRequest, err.Error())
				return
			}
			answer(http.StatusCreated, append([]map[string]string{}, rows...))
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/projects/{ref}/database/query", run)
	mux.HandleFunc("POST /v1/projects/{ref}/database/migrations", run)
	return mux
}
