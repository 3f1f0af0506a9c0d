//go:build toolchains

package toolchains_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

var oldAndNew = []string{"old", "new"}

func TestGoModules(t *testing.T) {
	built, err := exec.CommandContext(t.Context(), testenv.Need(t, "go"), "env", "GOCACHE").Output()
	noError(t, err)
	d := newDeveloper(t)
	// The standard library would take long to compile.
	t.Setenv("GOCACHE", strings.TrimSpace(string(built)))
	d.rules = []string{"write(" + os.Getenv("GOCACHE") + ")"}
	for _, name := range oldAndNew {
		module := "example.test/" + name
		at := "/" + module + "/@v/"
		d.serve(at+"list", "v1.0.0\n")
		d.serve(at+"v1.0.0.info", `{"Version":"v1.0.0"}`)
		d.serve(at+"v1.0.0.mod", "module "+module+"\n")
		d.serve(at+"v1.0.0.zip", zipOf(t, map[string]string{
			module + "@v1.0.0/go.mod": "module " + module + "\n",
			module + "@v1.0.0/a.go":   fmt.Sprintf("package %[1]spkg\n\nfunc init() { println(\"%[1]s works\") }\n", name),
		}))
	}
	ht.WriteFiles(t, d.home, map[string]string{".config/go/env": "GOPROXY=https://me:" + registryToken + "@" + registryHost + "\nGOSUMDB=off\n"})
	d.runs("earlier", "go mod init earlier; go get -modcacherw example.test/old")
	ht.WriteFiles(t, d.Workspace, map[string]string{
		"go.mod": "module app\n\ngo 1.22\n", "main.go": "package main\n\nimport _ \"example.test/old\"\n\nfunc main() {}\n",
	})
	d.follows(story{
		offline: "go get example.test/old@v1.0.0 && go mod tidy && go run .", archive: "old/@v/v1.0.0.zip",
		add: "go get example.test/new", test: `printf 'package main\nimport _ "example.test/new"\n' > new.go && go mod tidy && go run .`,
	})

	d.cannot("go mod verify", "GOPATH= GOMODCACHE= go mod verify")
	d.can("GOPATH= GOMODCACHE= go mod verify", "all modules verified")

	// What this workspace has added or spoilt, another does not get.
	d.can(`cd "$(go env GOMODCACHE)/example.test" && ! touch old@v1.0.0/b.go && rm old@v1.0.0 && mkdir old@v1.0.0`)
	other := t.TempDir()
	d.runs(other, "cp "+d.Workspace+"/go.* .")
	d.session, err = d.NewSession(t.Context(), host.SessionOptions{Workspace: other})
	noError(t, err)
	d.can("go list example.test/old")
	d.cannot("go list example.test/new", "http("+registryHost)
}

func (d *developer) publishToNpm(name, version string, files map[string]string) {
	tarball := tarballOf(d.t, files)
	sum := sha512.Sum512([]byte(tarball))
	path := fmt.Sprintf("/%[1]s/-/%[1]s-%s.tgz", name, version)
	manifest := fmt.Sprintf(`{"name":%q,"version":%q,"dist":{"tarball":%q,"integrity":"sha512-%s"}}`, name, version, registryURL+path, base64.StdEncoding.EncodeToString(sum[:]))
	d.serve(path, tarball)
	d.serve("/"+name+"/"+version, manifest)
	d.serve("/"+name, fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":%q},"versions":{%[2]q:%s}}`, name, version, manifest))
}

func newNodeDeveloper(t *testing.T, programs ...string) *developer {
	d := newDeveloper(t, programs...)
	for _, name := range oldAndNew {
		d.publishToNpm(name, "1.0.0", map[string]string{
			"package/package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name), "package/index.js": fmt.Sprintf("console.log('%s works')", name),
		})
	}
	ht.WriteFiles(t, d.home, map[string]string{
		".npmrc": fmt.Sprintf("registry=%s/\n//%s/:_authToken=%s\nhttps-proxy=%s\nupdate-notifier=false\n", registryURL, registryHost, registryToken, d.proxy),
	})
	ht.WriteFiles(t, d.Workspace, map[string]string{".gitignore": "node_modules\n"})
	return d
}

func TestNpmPackages(t *testing.T) {
	d := newNodeDeveloper(t, "npm")
	d.runs("earlier", "echo {} > package.json; npm install old")
	ht.WriteFiles(t, d.Workspace, map[string]string{"package.json": `{"scripts":{"test":"node -r new -e 0"}}`})
	d.follows(story{offline: "npm install old && npm ci && node -r old -e 0", add: "npm install new", test: "npm test", archive: "old-1.0.0.tgz"})
}

func TestPnpmThroughCorepack(t *testing.T) {
	program, err := filepath.EvalSymlinks(testenv.Need(t, "pnpm"))
	noError(t, err)
	files, installed := map[string]string{}, os.DirFS(filepath.Dir(filepath.Dir(program)))
	var pnpm struct{ Name, Version string }
	manifest, _ := fs.ReadFile(installed, "package.json")
	if json.Unmarshal(manifest, &pnpm) != nil || pnpm.Name != "pnpm" {
		testenv.Missing(t, "the npm package pnpm")
	}
	noError(t, fs.WalkDir(installed, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = fs.ReadFile(installed, path)
			files["package/"+path] = string(content)
		}
		return err
	}))
	d := newNodeDeveloper(t, "corepack")
	d.publishToNpm("pnpm", pnpm.Version, files)
	t.Setenv("COREPACK_NPM_REGISTRY", registryURL)
	t.Setenv("COREPACK_INTEGRITY_KEYS", "0")
	project := fmt.Sprintf(`{"packageManager":"pnpm@%s","scripts":{"test":"node -r new -e 0"}}`, pnpm.Version)
	ht.WriteFiles(t, d.Workspace, map[string]string{"web/package.json": project})
	// The user has installed the project, so it remembers where their store is.
	d.runs(d.Workspace, "cd web; corepack pnpm add old")
	d.follows(story{
		offline: "cd web && corepack pnpm remove old && corepack pnpm add --offline old && node -r old -e 0", archive: "old-1.0.0.tgz",
		add: "cd web && corepack pnpm add new", test: "cd web && corepack pnpm test",
	})
	ht.Lacks(t, d.runs(d.Workspace, "ls -a . web"), ".pnpm-store")
}

func newPythonDeveloper(t *testing.T, programs ...string) *developer {
	d := newDeveloper(t, append(programs, "python3")...)
	for _, name := range oldAndNew {
		info := name + "-1.0.dist-info/"
		wheel := zipOf(t, map[string]string{
			name + ".py": fmt.Sprintf("print('%s works')\n", name), info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
			info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info + "RECORD": name + ".py,,\n" + info + "RECORD,,\n",
		})
		file := name + "-1.0-py3-none-any.whl"
		d.serve("/files/"+file, wheel)
		d.serve("/simple/"+name+"/", fmt.Sprintf(`<!DOCTYPE html><a href="/files/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256([]byte(wheel))))
	}
	ht.WriteFiles(t, d.Workspace, map[string]string{".gitignore": ".venv\n"})
	return d
}

func TestUvPackages(t *testing.T) {
	d := newPythonDeveloper(t, "uv")
	ht.WriteFiles(t, d.home, map[string]string{
		".config/uv/uv.toml": fmt.Sprintf("[[index]]\nurl = \"https://me:%s@%s/simple\"\ndefault = true\n", registryToken, registryHost),
	})
	d.runs("earlier", "uv init -q --bare; uv add -q old")
	d.follows(story{
		offline: "uv init --bare && uv add old && uv run python -c 'import old'", archive: "old-1.0-py3",
		add: "uv add new", test: "uv run python -c 'import new' && uvx --from new python -c 'import new'",
	})
}

func TestPipPackages(t *testing.T) {
	d := newPythonDeveloper(t)
	ht.WriteFiles(t, d.home, map[string]string{
		".config/pip/pip.conf": fmt.Sprintf("[global]\nindex-url = https://me:%s@%s/simple\ndisable-pip-version-check = true\n", registryToken, registryHost),
	})
	d.runs(d.Workspace, "python3 -m venv .venv; .venv/bin/pip download -qd ~/earlier old")
	d.follows(story{
		// For a name alone, pip always asks the index.
		offline: ".venv/bin/pip install " + registryURL + "/files/old-1.0-py3-none-any.whl && .venv/bin/python -c 'import old'", archive: "old-1.0-py3",
		add: ".venv/bin/pip install new", test: ".venv/bin/python -c 'import new'",
	})
}

func TestCargoCrates(t *testing.T) {
	// Outside the home, a folder that the user's cache lacks cannot be mounted, so the copy is named by a variable.
	for name, inPlace := range map[string]bool{"in place": true, "by a variable": false} {
		t.Run(name, func(t *testing.T) {
			d := newDeveloper(t, "cargo")
			cargo := filepath.Join(d.home, ".cargo")
			if !inPlace {
				cargo = t.TempDir()
				t.Setenv("CARGO_HOME", cargo)
			}
			d.serve("/index/config.json", `{"dl":"`+registryURL+`/crates"}`)
			for _, name := range oldAndNew {
				crate := tarballOf(t, map[string]string{
					name + "-1.0.0/Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n", name),
					name + "-1.0.0/src/lib.rs": fmt.Sprintf(`pub fn say() { println!("%s works") }`, name),
				})
				d.serve("/crates/"+name+"/1.0.0/download", crate)
				d.serve("/index/3/"+name[:1]+"/"+name, fmt.Sprintf(`{"name":%q,"vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, name, sha256.Sum256([]byte(crate))))
			}
			ht.WriteFiles(t, cargo, map[string]string{
				"config.toml":      fmt.Sprintf("[source.crates-io]\nreplace-with = 'ours'\n[registries.ours]\nindex = 'sparse+%s/index/'\ntoken = %q\n", registryURL, registryToken),
				"credentials.toml": fmt.Sprintf("[registry]\ntoken = %q\n", registryToken),
			})
			d.runs(d.Workspace, "cargo init -q --name app; echo /target > .gitignore; cargo add -q old; echo 'fn main() { old::say() }' > src/main.rs; cargo build -q")
			offline := "cargo run"
			if inPlace {
				offline = "cargo run -v 2>&1 | tee /tmp/said && grep -q 'Fresh old' /tmp/said"
			}
			d.follows(story{
				offline: offline, archive: "old/1.0.0/download",
				add: "cargo add new", test: "echo '#[test] fn says() { new::say() }' >> src/main.rs && cargo test -- --nocapture",
			})
			d.can(fmt.Sprintf(`[ "$([ "$CARGO_HOME" = %q ] && echo true || echo false)" = %t ]`, cargo, inPlace))
		})
	}
}

// javaRule has a path, so that the proxy ends TLS and Java must trust the session's authority.
const javaRule = "http(" + registryHost + "/maven/**)"

// newJavaDeveloper also returns the start of a script in which the user's Java finds the registry.
func newJavaDeveloper(t *testing.T, program string) (*developer, string) {
	d := newDeveloper(t, program, "javac", "keytool")
	for _, name := range oldAndNew {
		at := fmt.Sprintf("/maven/example/%[1]s/1/%[1]s-1", name)
		d.serve(at+".pom", fmt.Sprintf("<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>%s</artifactId><version>1</version></project>", name))
		d.serve(at+".jar", zipOf(t, map[string]string{name + ".txt": name + " works"}))
	}
	proxy, err := url.Parse(d.proxy)
	noError(t, err)
	d.runs(".", "keytool -importcert -noprompt -file authority.pem -keystore authority.p12 -storepass changeit")
	return d, fmt.Sprintf(`export JAVA_TOOL_OPTIONS="-Duser.home=$HOME -Dhttps.proxyHost=%s -Dhttps.proxyPort=%s -Daether.connector.http.useSystemProperties=true`+
		` -Djavax.net.ssl.trustStore=$HOME/authority.p12 -Djavax.net.ssl.trustStorePassword=changeit"; `, proxy.Hostname(), proxy.Port())
}

func TestGradleDependencies(t *testing.T) {
	d, reach := newJavaDeveloper(t, "gradle")
	ht.WriteFiles(t, d.home, map[string]string{
		".gradle/gradle.properties": fmt.Sprintf("mirror=%s/maven\nsigning=%s\norg.gradle.jvmargs=-XX:TieredStopAtLevel=1\n", registryURL, registryToken),
	})
	ht.WriteFiles(t, d.Workspace, map[string]string{
		".gitignore": ".gradle\nbuild\n", "settings.gradle": "",
		"src/main/java/App.java": `public class App { public static void main(String[] names) throws Exception {
			App.class.getResourceAsStream(names[0] + ".txt").transferTo(System.out); } }`,
		"build.gradle": "plugins { id 'application' }\napplication.mainClass = 'App'\nrepositories { maven { url = mirror } }\ndependencies { implementation 'example:old:1' }\n",
	})
	d.runs(d.Workspace, reach+"gradle --no-daemon -q run --args old; rm -r build .gradle")
	d.follows(story{
		offline: "gradle -q --offline run --args old", rule: javaRule, archive: "old-1.jar",
		add:  `grep -q example:new build.gradle || echo "dependencies { implementation 'example:new:1' }" >> build.gradle; gradle -q build installDist`,
		test: "build/install/work/bin/work new",
	})
}

// A build extension is a dependency that needs no plugin, and so none of Maven Central's.
func TestMavenDependencies(t *testing.T) {
	d, reach := newJavaDeveloper(t, "mvn")
	const utilities = "/maven/org/codehaus/plexus/plexus-utils/1.1/plexus-utils-1.1.jar" // Maven 3.8 adds this to each extension
	d.serve(utilities, zipOf(t, map[string]string{"empty": ""}))
	ht.WriteFiles(t, d.home, map[string]string{".m2/settings.xml": fmt.Sprintf(`<settings>
		<servers><server><id>ours</id><username>me</username><password>%s</password></server></servers>
		<mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>%s/maven</url></mirror></mirrors></settings>`, registryToken, registryURL)})
	ht.WriteFiles(t, d.Workspace, map[string]string{"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>app</artifactId><version>1</version>
		<build><extensions><extension><groupId>example</groupId><artifactId>old</artifactId><version>1</version></extension></extensions></build></project>`})
	d.runs(d.Workspace, reach+"mvn -q validate")
	d.follows(story{
		offline: "mvn -q -o validate && echo old works", rule: javaRule, archive: "old-1.jar",
		add: "sed -i s/old/new/ pom.xml; mvn -q -U validate", test: "mvn -q -o validate && echo new works",
	})
}

func TestPreCommitHooks(t *testing.T) {
	d := newDeveloper(t, "pre-commit")
	entries := map[string]string{}
	for _, name := range oldAndNew {
		dir := t.TempDir()
		ht.WriteFiles(t, dir, map[string]string{
			".pre-commit-hooks.yaml": "- {id: say, name: say, entry: say.sh, language: script, verbose: true, always_run: true}\n",
			"say.sh":                 "#!/bin/sh\necho " + name + " works\n",
		})
		d.runs(dir, "chmod +x say.sh; git init -q; git add -A; git commit -qm hook; git tag v1.0; git update-server-info")
		for path := range strings.FieldsSeq(d.runs(dir, "cd .git; find HEAD info objects -type f")) {
			content, err := os.ReadFile(filepath.Join(dir, ".git", path))
			noError(t, err)
			d.serve("/"+name+".git/"+path, string(content))
		}
		entries[name] = fmt.Sprintf("- {repo: '%s/%s.git', rev: v1.0, hooks: [id: say]}", registryURL, name)
	}
	ht.WriteFiles(t, d.Workspace, map[string]string{".pre-commit-config.yaml": "repos:\n" + entries["old"] + "\n"})
	d.runs(d.Workspace, "git add -A; pre-commit install --install-hooks")
	d.follows(story{
		offline: "git commit -m first", archive: "old.git",
		add:  fmt.Sprintf("printf 'repos:\\n%%s\\n' %q > other.yaml; pre-commit install-hooks -c other.yaml", entries["new"]),
		test: "pre-commit run -a -c other.yaml",
	})
}
