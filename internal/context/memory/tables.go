package memory

import "fmt"

// migrations make the tables, each with a database's own options. They and every
// query keep to the SQL that SQLite and Postgres share. An owner's row counts its
// active records and their terms, and has the version of the tokenizer that made
// its postings.
func migrations(options string) []string {
	return []string{fmt.Sprintf(`
CREATE TABLE bridle_memory_owners (
	owner TEXT PRIMARY KEY, tenant TEXT NOT NULL, principal TEXT NOT NULL, scope TEXT NOT NULL,
	records BIGINT NOT NULL, length BIGINT NOT NULL, tokenizer INTEGER NOT NULL)%[1]s;
CREATE TABLE bridle_memory_records (
	owner TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, state TEXT NOT NULL, text TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, supersedes TEXT NOT NULL, created BIGINT NOT NULL,
	PRIMARY KEY (owner, id))%[1]s;
CREATE TABLE bridle_memory_postings (
	owner TEXT NOT NULL, term TEXT NOT NULL, id TEXT NOT NULL, frequency INTEGER NOT NULL, length INTEGER NOT NULL,
	PRIMARY KEY (owner, term, id))%[1]s;
CREATE TABLE bridle_memory_audit (
	owner TEXT NOT NULL, seq BIGINT NOT NULL, time BIGINT NOT NULL, action TEXT NOT NULL, id TEXT NOT NULL,
	actor TEXT NOT NULL, session TEXT NOT NULL, evidence TEXT NOT NULL,
	PRIMARY KEY (owner, seq))%[1]s;`, options)}
}
