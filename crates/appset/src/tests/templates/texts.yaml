# A case is a template and what Argo CD 3.4.3 makes of it, as `argocd appset generate` prints it; null is an error.
# A third item is our result, where it differs on purpose.

- about: The plain style
  spec:
    goTemplate: false
    generators: [{list: {elements: [{name: shop, env: prod, empty: '', a.b: dotted, 'with space': spaced, größe: L, nested: '{{env}}', values: {size: small}}]}}]
  cases:
    - ['{{name}}', 'shop']
    - ["{{ name }}-{{\tenv\t}}", 'shop-prod']
    - ['{{name}}{{name}}', 'shopshop']
    - ['{{values.size}}', 'small']
    - ['{{a.b}}', 'dotted']
    - ['{{with space}}', 'spaced']
    - ['<{{empty}}>', '<>']
    - ['{{nested}}', '{{env}}']
    - ['{{größe}}', 'L']
    - ['{{unknown}}', '{{unknown}}']
    - ['{{ unknown }} and {{name}}', '{{ unknown }} and shop']
    - ['{{values}}', '{{values}}']
    - ['{{values.unknown}}', '{{values.unknown}}']
    - ['{{.name}}', '{{.name}}']
    - ['{{ .Release.Name | upper }}', '{{ .Release.Name | upper }}']
    - ['{{Name}}', '{{Name}}']
    - ['{{}}', '{{}}']
    - ['{{ }}', '{{ }}']
    - ['{{- name -}}', '{{- name -}}']
    - ['{{{name}}}', '{{{name}}}']
    - ['{{{{name}}}}', '{{{{name}}}}']
    - ['{ {name} }', '{ {name} }']
    - ['{{name', '{{name']
    - ['name}}', 'name}}']
    - ['}}{{name}}', '}}shop']
    - ['}} {{', '}} {{']
    - ['{{name}} {{', null]
    - ['{{a {{name}}', '{{a {{name}}']
    - ["{{\nname\n}}", "{{\nname\n}}"]
    - ["{{\nname\n}} {{env}}", 'shop prod']
    - ["{{name}}\n{{env}}\n", "shop\nprod\n"]
    - ["{{name}}\n{{", null]
    - ['no tags', 'no tags']

- about: Fields and constants
  spec:
    goTemplate: true
    generators: &list
      - list:
          elements:
            - name: shop
              env: prod
              empty: ''
              größe: L
              nested: '{{ .env }}'
              count: 3
              ratio: 0.25
              zero: 0
              negative: -7
              million: 1000000
              large: 12345678901
              tiny: 0.00001
              enabled: true
              disabled: false
              nothing: null
              tags: [a, b, c]
              none: []
              blank: {}
              mixed: [1, two, null, true, {k: v}]
              labels: {tier: web, app.kubernetes.io/name: shop}
              app: {replicas: 2, image: {name: nginx, tag: '1.27'}}
              servers: [{host: a, port: 80, weight: 1}, {host: b, port: 443}]
  cases:
    - ['no tags }}', 'no tags }}']
    - ['{{ .name }}', 'shop']
    - ['{{.name}}-{{.env}}', 'shop-prod']
    - ['{{ .app.image.tag }}', '1.27']
    - ['{{ $.app.image.tag }}', '1.27']
    - ['{{ (.app).image.tag }}', '1.27']
    - ['{{ .größe }}', 'L']
    - ['{{ .nested }}', '{{ .env }}']
    - ['{{ .count }} {{ .ratio }} {{ .zero }} {{ .negative }}', '3 0.25 0 -7']
    - ['{{ .million }} {{ .large }} {{ .tiny }}', '1e+06 1.2345678901e+10 1e-05']
    - ['{{ .enabled }} {{ .disabled }}', 'true false']
    - ['{{ .nothing }}', '<no value>']
    - ['{{ .tags }} {{ .none }}', '[a b c] []']
    - ['{{ .app }} {{ .blank }}', 'map[image:map[name:nginx tag:1.27] replicas:2] map[]']
    - ['{{ .mixed }}', '[1 two <nil> true map[k:v]]']
    - ['{{ .labels.tier }} {{ index .labels "app.kubernetes.io/name" }}', 'web shop']
    - ['{{ 1 }} {{ -2 }} {{ +3 }} {{ 0x1F }} {{ 0o17 }} {{ 017 }} {{ 0b11 }} {{ 1_000 }}', '1 -2 3 31 15 15 3 1000']
    - ['{{ 1.5 }} {{ 1.0 }} {{ 1e3 }} {{ .5 }} {{ 1e21 }} {{ 0x1p-2 }} {{ -0.0 }}', '1.5 1 1000 0.5 1e+21 0.25 -0']
    - ['{{ ''a'' }} {{ ''\n'' }} {{ ''é'' }} {{ ''\'''' }}', '97 10 233 39']
    - ['{{ "a\tb\u00e9\x41\101\"\\" }}', "a\tbéAA\"\\"]
    - ['{{ `raw\n"` }}', 'raw\n"']
    - ["{{ `two\nlines` }}", "two\nlines"]
    - ['{{ "{{" }} .Values.x {{ "}}" }}', '{{ .Values.x }}']
    - ['{{`{{ .Release.Name }}`}}', '{{ .Release.Name }}']
    - ['{{ true }} {{ false }}', 'true false']
    - ['{{ 9223372036854775807 }}', '9223372036854775807']

- about: Unknown keys
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ .unknown }}', '<no value>']
    - ['{{ .unknown.deeper }}', '<no value>']
    - ['{{ .app.unknown }}', '<no value>']
    - ['{{ .nothing.deeper }}', null]
    - ['{{ .name.deeper }}', null]
    - ['{{ .tags.deeper }}', null]
    - ['{{ (.nothing).deeper }}', '<no value>']
    - ['{{ .unknown | default "x" }}', 'x']
    - ['{{ .unknown | upper }}', null]
    - ['{{ upper .unknown }}', null]
    - ['{{ upper .nothing }}', null]
    - ['{{ .unknown | quote }}', '']
    - ['{{ .unknown | toString }}', '<nil>']
    - ['{{ .unknown | toJson }} {{ .unknown | toYaml }}', 'null null']
    - ['{{ printf "%s %v %d" .unknown .unknown .nothing }}', '%!s(<nil>) <nil> %!d(<nil>)']
    - ['{{ if .unknown }}a{{ else }}b{{ end }}', 'b']
    - ['{{ range .unknown }}a{{ else }}b{{ end }}', 'b']
    - ['{{ range .nothing }}a{{ else }}b{{ end }}', 'b']
    - ['{{ eq .unknown "a" }} {{ ne .unknown "a" }} {{ eq .unknown nil }} {{ eq .nothing .unknown }}', 'false true true true']
    - ['{{ index . "unknown" }}', '<no value>']
    - ['{{ index . "unknown" "deeper" }}', null]
    - ['{{ index .unknown "a" }}', null]
    - ['{{ len .unknown }}', null]
    - ['{{ hasKey .unknown "a" }} {{ keys .unknown }}', 'false []']
    - ['{{ hasKey .nothing "a" }}', null]
    - ['{{ $x := .unknown }}{{ $x }} {{ $x.deeper }}', '<no value> <no value>']
    - ['{{ ternary "a" "b" .unknown }}', null]

- about: missingkey=error
  spec:
    goTemplate: true
    generators: *list
    goTemplateOptions: [missingkey=error]
  cases:
    - ['{{ .name }}', 'shop']
    - ['{{ .unknown }}', null]
    - ['{{ .app.unknown }}', null]
    - ['{{ .nothing }}', '<no value>']
    - ['{{ .nothing.deeper }}', null]
    - ['{{ .unknown | default "x" }}', null]
    - ['{{ if .unknown }}a{{ end }}', null]
    - ['{{ if false }}{{ .unknown }}{{ end }}fine', 'fine']
    - ['{{ and false .unknown }} {{ or .name .unknown }}', 'false shop']
    - ['{{ index . "unknown" }}', '<no value>']
    - ['{{ index . "unknown" | default "x" }}', 'x']
    - ['{{ (index . "unknown").deeper }}', null]
    - ['{{ dig "app" "unknown" "x" . }}', 'x']
    - ['{{ get . "unknown" | quote }}', '""']
    - ['{{ if hasKey . "unknown" }}{{ .unknown }}{{ else }}absent{{ end }}', 'absent']
    - ['{{ (dict).a }}', null]
    - ['{{ (split "-" "a-b")._2 }}', null]
    - ['{{ range .servers }}{{ .weight }}{{ end }}', null]
    - ['{{ define "t" }}{{ .a }}{{ end }}{{ template "t" }}', null]

- about: missingkey=zero
  spec:
    goTemplate: true
    generators: *list
    goTemplateOptions: [missingkey=zero]
  cases:
    - ['{{ .unknown }}', '<no value>']
    - ['{{ .unknown.deeper }}', null]
    - ['{{ .unknown | default "x" }}', 'x']
    - ['{{ upper .unknown }}', null]
    - ['{{ (split "-" "a-b")._2 | quote }}', '""']
    - ['{{ hasKey .unknown "a" }}', null]

- about: missingkey=invalid
  spec:
    goTemplate: true
    generators: *list
    goTemplateOptions: [missingkey=invalid]
  cases:
    - ['{{ .unknown.deeper }}', '<no value>']

- about: The last option counts
  spec:
    goTemplate: true
    generators: *list
    goTemplateOptions: [missingkey=error, missingkey=default]
  cases:
    - ['{{ .unknown }}', '<no value>']

- about: An unknown option
  spec:
    goTemplate: true
    generators: *list
    goTemplateOptions: [missingkey=loud]
  cases:
    - ['{{ .name }}', null]

- about: Trimming and comments
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['a  {{- .name -}}  b', 'ashopb']
    - ["a \n\t{{- .name }} \nb", "ashop \nb"]
    - ["a \n{{ .name -}} \n\t b", "a \nshopb"]
    - ['a {{-3}} {{- 3}} {{3 -}} b', 'a -33 3b']
    - ["a {{-\n.name\n-}} b", 'ashopb']
    - ["a {{- \"\" -}} \n {{- \"\" -}} b", 'ab']
    - ['a {{/* comment */}} b', 'a  b']
    - ["a {{- /* two\nlines }} */ -}} b", 'ab']
    - ['{{ /* comment */ }}', null]
    - ['{{/* comment */ }}', null]
    - ['{{/* no end }}', null]
    - ['{{ .name-}}', null]
    - ["{{ list 1\n  2\n| len }}", '2']
    - ["{{- range .tags }}\n- {{ . }}\n{{- end }}\n", "\n- a\n- b\n- c\n"]

- about: Control structures
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ if .enabled }}a{{ end }}{{ if .disabled }}b{{ end }}', 'a']
    - ['{{ if eq .env "dev" }}a{{ else if eq .env "prod" }}b{{ else }}c{{ end }}', 'b']
    - ['{{ range list 0 0.0 "" .none .blank false nil "0" "false" }}{{ if . }}y{{ else }}n{{ end }}{{ end }}', 'nnnnnnnyy']
    - ['{{ if $x := .name }}{{ $x }}{{ end }}', 'shop']
    - ['{{ if $x := .empty }}a{{ else }}<{{ $x }}>{{ end }}', '<>']
    - ['{{ with .app.image }}{{ .tag }} {{ $.name }}{{ end }}', '1.27 shop']
    - ['{{ with .empty }}a{{ else }}{{ .name }}{{ end }}', 'shop']
    - ['{{ with .empty }}a{{ else with .env }}{{ . }}{{ end }}', 'prod']
    - ['{{ with $x := .env }}{{ $x }}{{ . }}{{ end }}', 'prodprod']
    - ['{{ with .empty }}a{{ else if .env }}b{{ end }}', null]
    - ['{{ range .tags }}<{{ . }}>{{ end }}', '<a><b><c>']
    - ['{{ range $tag := .tags }}{{ $tag }}{{ end }}', 'abc']
    - ['{{ range $at, $tag := .tags }}{{ if $at }},{{ end }}{{ $at }}={{ $tag }}{{ end }}', '0=a,1=b,2=c']
    - ['{{ range $key, $value := .labels }}{{ $key }}={{ $value }};{{ end }}', 'app.kubernetes.io/name=shop;tier=web;']
    - ['{{ range .labels }}{{ . }};{{ end }}', 'shop;web;']
    - ['{{ range .servers }}{{ .host }}:{{ .port }} {{ $.env }};{{ end }}', 'a:80 prod;b:443 prod;']
    - ['{{ range .mixed }}{{ . }};{{ end }}', '1;two;<no value>;true;map[k:v];']
    - ['{{ range .none }}a{{ else }}{{ .name }}{{ end }}', 'shop']
    - ['{{ range 3 }}{{ . }}{{ end }} {{ range $n := 2 }}{{ $n }}{{ end }} {{ range -1 }}a{{ else }}b{{ end }}', '012 01 b']
    - ['{{ range $a, $b := 3 }}{{ end }}', null]
    - ['{{ range .count }}a{{ end }}', null]
    - ['{{ range .name }}a{{ end }}', null]
    - ['{{ range until 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 4 }}{{ break }}{{ end }}{{ . }}{{ end }}', '023']
    - ['{{ range until 2 }}{{ range until 3 }}{{ . }}{{ break }}{{ end }};{{ end }}', '0;0;']
    - ['{{ range until 2 }}{{ range list }}{{ else }}a{{ break }}b{{ end }}c{{ end }}', 'acac']
    - ['{{ range until 2 }}{{ range list }}{{ else }}a{{ continue }}b{{ end }}c{{ end }}', 'aa']
    - ['{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ end }}{{ $x }}', '2']
    - ['{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ end }}{{ $x }}', '1']
    - ['{{ $sum := 0 }}{{ range .servers }}{{ $sum = add $sum .port }}{{ end }}{{ $sum }}', '523']
    - ['{{ $a := 0 }}{{ $b := 0 }}{{ range $a, $b = .tags }}{{ end }}{{ $a }} {{ $b }}', '2 c']
    - ['{{ $x := .app }}{{ $x.image.tag }}', '1.27']
    - ['{{ ($x := 3) }} {{ $x }}', '3 3']
    - ['{{ define "t" }}<{{ . }} {{ $ }}>{{ end }}{{ template "t" .name }}{{ template "t" }}', '<shop shop><<no value> <no value>>']
    - ['{{ block "t" .env }}<{{ . }}>{{ end }}{{ template "t" 1 }}', '<prod><1>']
    - ['{{ define "t" }}{{ . }}{{ if . }}{{ template "t" (sub . 1) }}{{ end }}{{ end }}{{ template "t" 3 }}', '3210']
    - ['{{ define "t" }}a{{ end }}', '']
    - ['{{ .name | printf "%s-%s" .env | upper }}', 'PROD-SHOP']

- about: Mistakes
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{', null]
    - ['{{ .name', null]
    - ['{{ .name }', null]
    - ['{{}}', null]
    - ['{{ name }}', null]
    - ['{{ .labels.app-name }}', null]
    - ['{{ .tags[0] }}', null]
    - ['{{ .tags.0 }}', null]
    - ['{{ if .name }}a', null]
    - ['{{ end }}', null]
    - ['{{ else }}', null]
    - ['{{ if }}a{{ end }}', null]
    - ['{{ if true }}a{{ else }}b{{ else }}c{{ end }}', null]
    - ['{{ break }}', null]
    - ['{{ $x }}', null]
    - ['{{ $x = 1 }}', null]
    - ['{{ if true }}{{ $x := 1 }}{{ end }}{{ $x }}', null]
    - ['{{ $x := 1 }}{{ define "t" }}{{ $x }}{{ end }}', null]
    - ['{{ template "unknown" }}', null]
    - ['{{ define "t" }}a{{ end }}{{ define "t" }}b{{ end }}', null]
    - ['{{ if true }}{{ define "t" }}a{{ end }}{{ end }}', null]
    - ['{{ "open }}', null]
    - ['{{ "\d" }}', null]
    - ['{{ ''ab'' }}', null]
    - ['{{ (.name }}', null]
    - ['{{ .name) }}', null]
    - ['{{ .name | }}', 'shop']
    - ['{{ .name | "a" }}', null]
    - ['{{ .name .env }}', null]
    - ['{{ .name | .env }}', null]
    - ['{{ nil }}', null]
    - ['{{ 1x }}', null]
    - ['{{ 08 }}', null]
    - ['{{ 9223372036854775808 }}', null]
    - ['{{ upper }}', null]
    - ['{{ upper "a" "b" }}', null]
    - ['{{ upper 1 }}', null]
    - ['{{ upper .count }}', null]
    - ['{{ repeat .count "a" }}', null]
    - ['{{ repeat (add 1 1) "a" }}', null]
    - ['{{ repeat 1.5 "a" }}', null]
    - ['{{ fail "stop" }}', null]
    - ['{{ if false }}{{ unknown }}{{ end }}', null]
    - ['{{ if false }}{{ now }}{{ randAlpha 3 }}{{ end }}not reached', 'not reached']
    - ['{{ env "HOME" }}', null]
    - ['{{ expandenv "$HOME" }}', null]
    - ['{{ if false }}{{ getHostByName "" }}{{ end }}', null]
    - ['{{ include "t" . }}', null]
    - ['{{ tpl "a" . }}', null]
    - ['{{ required "a" .name }}', null]
    - ['{{ call .name }}', null]

- about: Go's functions
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ and 1 "a" }} {{ and 1 0 "a" }} {{ or 0 "" "b" }} {{ or 0 false }} {{ not 0 }} {{ not "a" }}', 'a 0 b false true false']
    - ['{{ or true (fail "a") }} {{ "x" | and 1 }} {{ "x" | or 0 }}', 'true x x']
    - ['{{ and }}', null]
    - ['{{ eq 1 1 }} {{ eq "a" "b" "a" }} {{ eq true false }} {{ ne "a" "b" }} {{ eq (add 1 1) 2 }}', 'true true false true true']
    - ['{{ eq .count 3.0 }} {{ eq (int .count) 3 }}', 'true true']
    - ['{{ eq .count 3 }}', null]
    - ['{{ eq .enabled "true" }}', null]
    - ['{{ eq .tags .tags }}', null]
    - ['{{ eq .tags nil }} {{ eq .blank nil }} {{ eq (rest (list)) nil }}', 'false false true']
    - ['{{ eq 1 }}', null]
    - ['{{ lt 1 2 }} {{ le 2 2 }} {{ gt "b" "a" }} {{ ge 1.5 2.5 }} {{ lt "Z" "a" }} {{ gt .count 2.0 }}', 'true true true false true true']
    - ['{{ gt .count 2 }}', null]
    - ['{{ lt true false }}', null]
    - ['{{ lt .unknown 1 }}', null]
    - ['{{ len .tags }} {{ len .labels }} {{ len "größe" }} {{ len "" }}', '3 2 7 0']
    - ['{{ len 3 }}', null]
    - ['{{ index .tags 0 }} {{ index .servers 1 "host" }} {{ index "abc" 1 }} {{ index .tags }}', 'a b 98 [a b c]']
    - ['{{ index .tags 3 }}', null]
    - ['{{ index .tags -1 }}', null]
    - ['{{ index .tags .zero }}', null]
    - ['{{ index .tags "a" }}', null]
    - ['{{ index .labels 1 }}', null]
    - ['{{ index .tags (sub (len .tags) 1) }}', 'c']
    - ['{{ print "a" "b" 1 2 "c" nil true }}', 'ab1 2c<nil> true']
    - ['{{ println "a" 1 .tags }}', "a 1 [a b c]\n"]
    - ['{{ html "<a href=\"x\">''&''</a>" }}', '&lt;a href=&#34;x&#34;&gt;&#39;&amp;&#39;&lt;/a&gt;']
    - ['{{ js "<a b=\"x\">''&''\\\n é\u2028" }}', '\u003Ca b\u003D\"x\"\u003E\''\u0026\''\\\u000A é\u2028']
    - ['{{ urlquery "a b/c?d=é&~*" }} {{ urlquery 1 2 .unknown }}', 'a+b%2Fc%3Fd%3D%C3%A9%26~%2A 1+2%3Cno+value%3E']

- about: printf
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ printf "%s-%d-%v-%t-%%" "a" 1 .tags true }}', 'a-1-[a b c]-true-%']
    - ['{{ printf "%5s|%-5s|%.2s|%05s|%5.1s" "ab" "ab" "größe" "ab" "ab" }}', '   ab|ab   |gr|000ab|    a']
    - ['{{ printf "%03d|%+d|% d|%-4d|%+05d|%.3d|%6.3d" 7 7 7 7 -7 7 7 }}', '007|+7| 7|7   |-0007|007|   007']
    - ['{{ printf "%x|%X|%#x|%o|%#o|%O|%b|%#08x|%c|%q|%U|%#U" 255 255 255 8 8 8 5 255 65 65 233 233 }}', 'ff|FF|0xff|10|010|0o10|101|0x000000ff|A|''A''|U+00E9|U+00E9 ''é''']
    - ['{{ printf "%q|%+q|%#q|%x|% X" "é\n" "é" "a" "hi" "hi" }}', '"é\n"|"\u00e9"|`a`|6869|68 69']
    - ['{{ printf "%f|%.2f|%8.3f|%-8.1f|%08.2f|%.0f|%+.1f" 1.5 2.675 3.14159 1.25 -1.5 2.5 1.0 }}', '1.500000|2.67|   3.142|1.2     |-0001.50|2|+1.0']
    - ['{{ printf "%e|%.1E|%g|%g|%.3g|%G|%#g" 1234.5 1234.5 1e21 100000.0 1234.5 1e-7 1.0 }}', '1.234500e+03|1.2E+03|1e+21|100000|1.23e+03|1E-07|1.00000']
    - ['{{ printf "%x|%.1x|%b|%#x|%#.0x" 1.5 1.03 1.0 1.5 1.5 }}', '0x1.8p+00|0x1.0p+00|4503599627370496p-52|0x1.8000p+00|0x1.p+01']
    - ['{{ printf "%v %.0f" .million .million }}', '1e+06 1000000']
    - ['{{ printf "%d" .count }}', '%!d(float64=3)']
    - ['{{ printf "%s" .count }} {{ printf "%s" 1 }} {{ printf "%d" "a" }} {{ printf "%s" true }}', '%!s(float64=3) %!s(int=1) %!d(string=a) %!s(bool=true)']
    - ['{{ printf "%s %s" "a" }}', 'a %!s(MISSING)']
    - ['{{ printf "%s" "a" "b" 1 nil }}', 'a%!(EXTRA string=b, int=1, <nil>)']
    - ['{{ printf "%[2]s %[1]s %[3]s" "a" "b" }}', 'b a %!s(BADINDEX)']
    - ['{{ printf "%*d|%-*d|%.*f" 4 1 3 2 1 1.25 }}', '   1|2  |1.2']
    - ['{{ printf "%z %!" 1 }} {{ printf "100%" }}', '%!z(int=1) %!!(MISSING) 100%!(NOVERB)']
    - ['{{ printf "%T %T %T %T %T %T" 1 .count "a" .tags .app nil }}', 'int float64 string []interface {} map[string]interface {} <nil>']
    - ['{{ printf "%q %s %d %5v" .tags .mixed (until 2) .tags }}', '["a" "b" "c"] [%!s(float64=1) two <nil> %!s(bool=true) map[k:v]] [0 1] [    a     b     c]']
    - ['{{ printf "%#v %#v %+v" .mixed .app.image .app.image }}', '[]interface {}{1, "two", interface {}(nil), true, map[string]interface {}{"k":"v"}} map[string]interface {}{"name":"nginx", "tag":"1.27"} map[name:nginx tag:1.27]']
    - ['{{ printf "%+s %#t %+6q" 1 1e6 1.5 }}', '%!s(int=+1) %!t(float64=1.00000e+06) %!q(float64=  +1.5)']
    - ['{{ printf .count }}', null]

- about: Argo CD's functions
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ normalize "Feature/ABC_123" }}', 'feature-abc-123']
    - ['{{ normalize "-.a..b--c.-" }}', 'a..b--c']
    - ['{{ normalize "Größe café 中" }}', 'gr--e-caf']
    - ['{{ normalize "" }}{{ normalize "___" }}', '']
    - ['{{ normalize (repeat 300 "a") | len }} {{ normalize (repeat 200 "é-a") | len }}', '253 250']
    - ['{{ normalize .count }}', null]
    - ['{{ slugify "Feature/ABC_123--fix.it" }}', 'feature-abc-123-fix-it']
    - ['{{ slugify "Größe & café @home" }}', 'gr-e-caf-home']
    - ['{{ slugify "this is a very long name of a branch that goes well past the fifty" }}', 'this-is-a-very-long-name-of-a-branch-that-goes']
    - ['{{ slugify 9 "one two three" }} {{ slugify 7 "one two three" }} {{ slugify 4 "onetwothree" }}', 'one-two one-two onet']
    - ['{{ slugify 9 false "one two three" }} {{ slugify 8 false "one two three" }} {{ slugify 8 true "one two three" }}', 'one-two-t one-two one-two']
    - ['{{ slugify 6 false "a---b---c---d" }}', 'a-b']
    - ['{{ slugify 0 "one two" }} {{ slugify -1 "one two" }}', 'one-two one-two']
    - ['{{ slugify 0 false "one two" }}', '']
    - ['{{ slugify -1 false "one two" }}', null]
    - ['{{ "feat/A b" | slugify 23 }}', 'feat-a-b']
    - ['{{ slugify }}{{ slugify "" }}', '']
    - ['{{ slugify .count "a" }}', null]
    - ['{{ slugify 5 }}', null]
    - ['{{ toYaml .app }}', "image:\n  name: nginx\n  tag: \"1.27\"\nreplicas: 2"]
    - ['{{ toYaml .servers }}', "- host: a\n  port: 80\n  weight: 1\n- host: b\n  port: 443"]
    - ['{{ toYaml .mixed }}', "- 1\n- two\n- null\n- true\n- k: v"]
    - ['{{ toYaml .name }} {{ toYaml .count }} {{ toYaml .nothing }} {{ toYaml .none }} {{ toYaml .blank }}', 'shop 3 null [] {}']
    - ['{{ toYaml (list .million .large .tiny .ratio 1e20 1e21 12345678.5 -0.0 9223372036854775807) }}', "- 1000000\n- 12345678901\n- 1e-05\n- 0.25\n- 1e+20\n- 1e+21\n- 1.23456785e+07\n- 0\n- 9223372036854775807"]
    - ['{{ toYaml (list "" "true" "yes" "N" "on" "null" "~" "1" "1.5" "1e3" "0x1f" "010" "1_000" ".inf" "1.2.3" "<<" "=") }}', "- \"\"\n- \"true\"\n- \"yes\"\n- \"N\"\n- \"on\"\n- \"null\"\n- \"~\"\n- \"1\"\n- \"1.5\"\n- \"1e3\"\n- \"0x1f\"\n- \"010\"\n- \"1_000\"\n- \".inf\"\n- 1.2.3\n- <<\n- ="]
    - ['{{ toYaml (list "2024-01-02" "2024-01-02T03:04:05Z" "1:30" "80:80" "8080:8080" "100m" "1Gi" "0o7" "0b1" "+1" "-" "1e999") }}', "- \"2024-01-02\"\n- \"2024-01-02T03:04:05Z\"\n- \"1:30\"\n- 80:80\n- 8080:8080\n- 100m\n- 1Gi\n- \"0o7\"\n- \"0b1\"\n- \"+1\"\n- '-'\n- 1e999"]
    - ['{{ toYaml (list "a: b" "a:b" "a #b" "a#b" "- a" "-a" "*" "@a" "{a}" "[a]" " a" "a " "it''s" "''a''" "\"a\"" "a:" "%a" "---") }}', "- 'a: b'\n- a:b\n- 'a #b'\n- a#b\n- '- a'\n- -a\n- '*'\n- '@a'\n- '{a}'\n- '[a]'\n- ' a'\n- 'a '\n- it's\n- '''a'''\n- '\"a\"'\n- 'a:'\n- '%a'\n- '---'"]
    - ['{{ toYaml (list "a\nb" "a\nb\n" "a\n\n" " a\nb" "a \nb" "\n" "a\tb" "a\r\nb" "a\n\tb") }}', "- |-\n  a\n  b\n- |\n  a\n  b\n- |+\n  a\n\n- |2-\n   a\n  b\n- \"a \\nb\"\n- |2+\n\n- \"a\\tb\"\n- \"a\\r\\nb\"\n- \"a\\n\\tb\""]
    - ['{{ toYaml (list "größe" "中文" "😀" "\u00a0" "\x01" "<&>") }}', "- größe\n- 中文\n- \"\\U0001F600\"\n- \u00a0\n- \"\\x01\"\n- <&>"]
    - ['{{ toYaml (dict "text" (repeat 20 "word and ") "plain" (repeat 20 "word and " | trim) "long" (repeat 100 "a")) }}', "long: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\nplain: word and word and word and word and word and word and word and word and word\n  and word and word and word and word and word and word and word and word and word\n  and word and word and\ntext: 'word and word and word and word and word and word and word and word and word\n  and word and word and word and word and word and word and word and word and word\n  and word and word and '"]
    - ['{{ toYaml (dict "b" 1 "a10" 1 "a2" 1 "A" 1 "_" 1 "1" 1 "y" 1 "" 1 "a b" 1 "a-b" 1) }}', "\"\": 1\n_: 1\n\"1\": 1\nA: 1\na b: 1\na-b: 1\na2: 1\na10: 1\nb: 1\n\"y\": 1"]
    - ['{{ toYaml (dict (repeat 130 "k") (list 1) "a\nb" (dict "c" 1)) }}', "? |-\n  a\n  b\n: c: 1\n? kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk\n: - 1"]
    - ['{{ toYaml (list (list 1 (list 2)) (dict "a" (list (dict "b" (list))))) }}', "- - 1\n  - - 2\n- a:\n  - b: []"]
    - ['{{ toYaml "a\nb\n" }}', "|\n  a\n  b"]
    - ['values:{{ .app | toYaml | nindent 2 }}', "values:\n  image:\n    name: nginx\n    tag: \"1.27\"\n  replicas: 2"]
    - ['{{ (fromYaml "a: {b: [1, two]}").a.b }}', '[1 two]']
    - ['{{ fromYaml "a: yes\nb: 010\nc: 1e3\nd: ~\ne: 2024-01-02\nf: 1_000\n1: x\ng: 1.10\nh: 0x1f" | toJson }}', '{"1":"x","a":true,"b":8,"c":1000,"d":null,"e":"2024-01-02","f":1000,"g":1.1,"h":31}']
    - ['{{ fromYaml "a: &x {b: 1}\nc: {<<: *x, d: 2}" | toJson }}', '{"a":{"b":1},"c":{"b":1,"d":2}}']
    - ['{{ fromYaml "a: 1\na: 2" }}', 'map[a:2]']
    - ['{{ fromYaml "a: 1000000" }} {{ typeOf (fromYaml "a: 1").a }}', 'map[a:1e+06] float64']
    - ['{{ fromYaml "" | toJson }} {{ fromYaml "null" | toJson }} {{ fromYaml "{}" | toJson }}', '{} {} {}']
    - ['{{ set (fromYaml "") "a" 1 }}', 'map[a:1]']
    - ['{{ fromYaml "- a" }}', null]
    - ['{{ fromYaml "text" }}', null]
    - ['{{ fromYaml "a: [" }}', null]
    - ['{{ fromYamlArray "- a\n- {b: 1}" }}', '[a map[b:1]]']
    - ['{{ fromYamlArray "" | toJson }} {{ fromYamlArray "[]" | toJson }}', '[] []']
    - ['{{ fromYamlArray "a: 1" }}', null]
    - ['{{ deepEqual .app (.app | toYaml | fromYaml) }}', 'true']

- about: Strings
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ hello }}', 'Hello!']
    - ['{{ toString 1 }} {{ toString .million }} {{ toString .tags }} {{ toString nil }} {{ toString true }}', '1 1e+06 [a b c] <nil> true']
    - ['<{{ trim " \t a b \n\u00a0" }}>', '<a b>']
    - ['{{ trimAll "$-" "$-5$0-$" }} {{ trimall "é" "éaé" }} {{ trimAll "" "a" }}', '5$0 a a']
    - ['{{ trimPrefix "a" "aab" }} {{ trimSuffix ".git" "x.git" }} {{ trimSuffix "z" "a" }}', 'ab x a']
    - ['{{ nospace " a b\tc\n" }}', 'abc']
    - ['{{ nospace "grö ße à" }} {{ nospace "größe" }}', "grÃ¶Ã\u009feÃ größe"]
    - ['{{ contains "a" "cat" }} {{ contains "" "" }} {{ hasPrefix "c" "cat" }} {{ hasSuffix "c" "cat" }}', 'true true true false']
    - ['{{ replace "/" "-" "a/b/c" }} {{ replace "" "-" "aéb" }} {{ replace "aa" "a" "aaa" }} {{ replace "" "-" "" }}', 'a-b-c -a-é-b- aa -']
    - ['{{ trunc 3 "abcdef" }} {{ trunc -2 "abcdef" }} {{ trunc 9 "abc" }} {{ trunc -9 "abc" }} <{{ trunc 0 "abc" }}>', 'abc ef abc abc <>']
    - ['{{ trunc 4 "größe" }} {{ trunc 3 "größe" }}', 'grö gr�']
    - ['{{ substr 1 3 "abcdef" }} {{ substr -1 2 "abcdef" }} {{ substr 2 -1 "abcdef" }} {{ substr 2 99 "abcdef" }}', 'bc ab cdef cdef']
    - ['{{ substr 4 2 "abcdef" }}', null]
    - ['{{ substr 9 12 "abcdef" }}', null]
    - ['{{ substr -1 9 "abc" }}', null]
    - ['{{ abbrev 5 "hello world" }} {{ abbrev 3 "hello" }} {{ abbrev 20 "hello" }}', 'he... hello hello']
    - ['{{ abbrevboth 5 10 "1234 5678 9123" }} {{ abbrevboth 9 8 "1234 5678 9123" }} {{ abbrevboth 1 6 "1234 5678 9123" }}', '...5678... ... 9123 1234 5678 9123']
    - ['{{ repeat 3 "ab" }}<{{ repeat 0 "a" }}> {{ repeat 2.0 "a" }} {{ repeat (int .count) "a" }}', 'ababab<> aa aaa']
    - ['{{ repeat -1 "a" }}', null]
    - ['{{ indent 2 "a\n\nb\n" }}|{{ nindent 4 "a\nb" }}|{{ indent 2 "" }}', "  a\n  \n  b\n  |\n    a\n    b|  "]
    - ['{{ indent -1 "a" }}', null]
    - ['{{ wrap 10 "the quick brown extraordinarily lazy  fox" }}', "the quick\nbrown\nextraordinarily\nlazy  fox"]
    - ['{{ wrapWith 5 "|" "the quick extraordinary fox" }} {{ wrapWith 0 "" "ab c" }}', "the|quick|extra|ordin|ary|fox a\nb\nc"]
    - ['{{ quote "a\"b\n" 1 nil .tags }} {{ squote "a''b" 1 nil }} {{ quote "é😀\u00a0" }}', '"a\"b\n" "1" "[a b c]" ''a''b'' ''1'' "é😀\u00a0"']
    - ['{{ cat "a" 1 nil .tags }}', 'a 1 [a b c]']
    - ['{{ plural "one" "many" 1 }} {{ plural "one" "many" 0 }}', 'one many']
    - ['{{ join "," .tags }} {{ join "," .mixed }} {{ join "," "a" }} <{{ join "," nil }}> {{ join "-" (until 3) }}', 'a,b,c 1,two,true,map[k:v] a <> 0-1-2']
    - ['{{ splitList "/" "a//b/" | toJson }} {{ splitList "" "aé" | toJson }} {{ splitList "/" "" | toJson }} {{ splitList "" "" | toJson }}', '["a","","b",""] ["a","é"] [""] []']
    - ['{{ split "/" "a/b" }} {{ (split "/" "a/b")._1 }} {{ (split "/" "a")._1 }} <{{ index (split "/" "a") "_1" }}>', 'map[_0:a _1:b] b <no value> <>']
    - ['{{ splitn "/" 2 "a/b/c" }} {{ splitn "/" 0 "a/b" }} {{ splitn "" 2 "abc" }} {{ splitn "/" -1 "a/b/c" }}', 'map[_0:a _1:b/c] map[] map[_0:a _1:bc] map[_0:a _1:b _2:c]']
    - ['{{ upper "größe ǆ" }} {{ lower "ÀB İ" }}', 'GRÖßE Ǆ àb i']
    - ['{{ title "hello wORLD foo-bar foo_bar it''s 1st éa" }}', 'Hello WORLD Foo-Bar Foo_bar It''S 1st Éa']
    - ['{{ untitle "Hello WORLD Foo-Bar" }}', 'hello wORLD foo-Bar']
    - ['{{ swapcase "This Is A.Test é" }}', 'tHIS iS a.tEST É']
    - ['{{ initials "First  try again" }}', 'Fta']
    - ['{{ initials "élan vital" }}', 'Ãv']
    - ['{{ camelcase "http_server" }} {{ camelcase "some-words here" }} {{ camelcase "_complex__case_" }} {{ camelcase "alreadyCamel" }}', 'HttpServer SomeWordsHere _Complex_Case_ AlreadyCamel']
    - ['{{ camelcase "HTTP_SERVER" }} {{ camelcase "a.b_1c" }} {{ camelcase "__" }} {{ camelcase "a" }}<{{ camelcase "" }}>', 'HttpServer A.b1c ___ A<>']
    - ['{{ camelcase "HTTPFoo" }} {{ camelcase "fooHTTP_AB" }} {{ camelcase "A1B" }} {{ camelcase "_AB_" }}', 'Httpfoo FooHTTPAb A1B _Ab_']
    - ['{{ snakecase "FirstName" }} {{ snakecase "HTTPServer" }} {{ snakecase "NoHTTPS" }} {{ snakecase "GO PATH-x" }}', 'first_name http_server no_https go_path_x']
    - ['{{ snakecase "http2xx" }} {{ snakecase "HTTP20xOK" }} {{ snakecase "Duration2m3s" }} {{ snakecase "Bld4Floor3rd" }}', 'http_2xx http_20x_ok duration_2m3s bld4_floor_3rd']
    - ['{{ kebabcase "FirstName" }} {{ kebabcase "my_app.v2/Beta" }} {{ kebabcase "ÉlanVital" }} {{ kebabcase "k8sCluster" }}', 'first-name my-app.v2/beta élan-vital k-8s-cluster']

- about: Defaults and types
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ default "x" "" }} {{ default "x" 0 }} {{ default "x" false }} {{ default "x" .none }} {{ default "x" "a" }} {{ default "x" }}', 'x x x x a x']
    - ['{{ empty "" }} {{ empty .blank }} {{ empty .zero }} {{ empty nil }} {{ empty " " }}', 'true true true true false']
    - ['{{ coalesce .unknown "" 0 "a" "b" }} {{ coalesce "" }}', 'a <no value>']
    - ['{{ all 1 "a" }} {{ all 1 "" }} {{ all }} {{ any 0 "a" }} {{ any 0 "" }} {{ any }}', 'true false true true false false']
    - ['{{ ternary "a" "b" true }} {{ eq .env "dev" | ternary "a" "b" }}', 'a b']
    - ['{{ ternary "a" "b" "true" }}', null]
    - ['{{ range list 1 (add 1) .count "a" true nil .tags .app (until 1) (splitList "" "") (split "" "") }}{{ typeOf . }}/{{ kindOf . }};{{ end }}', 'int/int;int64/int64;float64/float64;string/string;bool/bool;<nil>/invalid;[]interface {}/slice;map[string]interface {}/map;[]int/slice;[]string/slice;map[string]string/map;']
    - ['{{ typeIs "string" .name }} {{ typeIs "int" .count }} {{ typeIsLike "semver.Version" (semver "1.0.0") }}', 'true false true']
    - ['{{ kindIs "map" .app }} {{ kindIs "slice" .tags }} {{ kindIs "invalid" .unknown }}', 'true true true']
    - ['{{ deepEqual (list 1 "a") (list 1 "a") }} {{ deepEqual 3 .count }} {{ deepEqual (list "a") (splitList "," "a") }} {{ deepEqual nil nil }}', 'true false false true']

- about: Lists
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ list 1 "a" nil }} {{ tuple 1 2 }} {{ list }}', '[1 a <nil>] [1 2] []']
    - ['{{ append .tags 1 }} {{ push (until 2) "a" }} {{ mustAppend .none 1 }} {{ mustPush .none 2 }}', '[a b c 1] [0 1 a] [1] [2]']
    - ['{{ append .unknown 1 }}', null]
    - ['{{ prepend .tags 1 }} {{ mustPrepend .none 1 }}', '[1 a b c] [1]']
    - ['{{ first .tags }} {{ last .tags }} {{ mustFirst .none }} {{ mustLast .none }}', 'a c <no value> <no value>']
    - ['{{ first "a" }}', null]
    - ['{{ rest .tags }} {{ initial .tags }} {{ mustRest .none | toJson }} {{ mustInitial (list 1) | toJson }}', '[b c] [a b] null []']
    - ['{{ reverse .tags }} {{ mustReverse .none | toJson }}', '[c b a] []']
    - ['{{ compact (list 1 "" nil 0 "a") }} {{ mustCompact (list "") | toJson }}', '[1 a] []']
    - ['{{ uniq (list 1 1 1.0 "1" (list 1) (list 1)) }} {{ mustUniq .none | toJson }}', '[1 1 1 [1]] []']
    - ['{{ without .tags "a" "c" }} {{ mustWithout (list 1 2) 1 2 | toJson }}', '[b] []']
    - ['{{ has "a" .tags }} {{ mustHas "z" .tags }} {{ has "a" .unknown }} {{ has 80 (list (first .servers).port) }}', 'true false false false']
    - ['{{ has "a" "abc" }}', null]
    - ['{{ slice .tags 1 }} {{ slice .tags 0 2 }} {{ mustSlice .tags }} {{ slice .none 0 }} {{ slice .tags "1" 2.0 }}', '[b c] [a b] [a b c] <no value> [b]']
    - ['{{ slice .tags 2 9 }}', null]
    - ['{{ slice .tags 2 1 }}', null]
    - ['{{ slice "abc" 1 2 }}', null]
    - ['{{ concat .tags (list 1) (until 2) }} {{ concat | toJson }} {{ concat .none | toJson }}', '[a b c 1 0 1] null null']
    - ['{{ concat .tags .unknown }}', null]
    - ['{{ chunk 2 .tags }} {{ mustChunk 5 .tags }} {{ chunk 2 .none | toJson }}', '[[a b] [c]] [[a b c]] []']
    - ['{{ chunk 0 .tags }}', null]
    - ['{{ toStrings .mixed | toJson }} {{ toStrings 1 | toJson }} {{ toStrings nil | toJson }}', '["1","two","true","map[k:v]"] ["1"] []']
    - ['{{ sortAlpha (list "b" 10 9 "A") }} {{ sortAlpha "a" }} {{ sortAlpha nil }}', '[10 9 A b] [a] [<nil>]']

- about: Dicts
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ dict "a" 1 2 "b" "c" }} {{ dict }}', 'map[2:b a:1 c:] map[]']
    - ['{{ get .labels "tier" }} <{{ get .labels "x" }}> {{ hasKey .labels "tier" }} {{ hasKey . "nothing" }}', 'web <> true true']
    - ['{{ get .tags "a" }}', null]
    - ['{{ $d := dict }}{{ $_ := set $d "a" 1 }}{{ set $d "b" 2 }} {{ unset $d "a" }} {{ $d }}', 'map[a:1 b:2] map[b:2] map[b:2]']
    - ['{{ set .unknown "a" 1 }}', null]
    - ['{{ dig "app" "image" "tag" "x" . }} {{ dig "app" "no" "tag" "x" . }} {{ dig "nothing" "x" . }}', '1.27 x <no value>']
    - ['{{ dig "name" "deeper" "x" . }}', null]
    - ['{{ dig "nothing" "deeper" "x" . }}', null]
    - ['{{ dig "a" . }}', null]
    - ['{{ dig "a" "x" .unknown }}', null]
    - ['{{ pluck "a" (dict "a" 1) (dict) (dict "a" 2) }} {{ pluck "a" | toJson }}', '[1 2] []']
    - ['{{ keys .labels (dict "z" 1) | sortAlpha }} {{ values .labels | sortAlpha }} {{ keys .blank | toJson }}', '[app.kubernetes.io/name tier z] [shop web] []']
    - ['{{ pick .app "replicas" "x" }} {{ omit .app "image" "x" }}', 'map[replicas:2] map[replicas:2]']
    - ['{{ merge (dict "a" 1 "m" (dict "x" 1)) (dict "a" 2 "b" 2 "m" (dict "x" 2 "y" 2)) (dict "b" 3 "c" 3) }}', 'map[a:1 b:2 c:3 m:map[x:1 y:2]]']
    - ['{{ mustMerge (dict "a" false "b" 0 "c" "" "d" nil "e" (list)) (dict "a" true "b" 1 "c" "x" "d" 1 "e" (list 1)) }}', 'map[a:true b:1 c:x d:1 e:[1]]']
    - ['{{ merge (dict) (dict "a" false "b" "" "c" nil "d" (dict) "e" (list)) }}', 'map[a:false b: d:map[] e:[]]']
    - ['{{ merge (dict "a" 1 "b" (dict "x" 1) "l" (list 1)) (dict "a" (dict "x" 1) "b" 2 "l" (list 2)) }}', 'map[a:1 b:map[x:1] l:[1]]']
    - ['{{ mergeOverwrite (dict "a" 1 "m" (dict "x" 1 "z" 1) "l" (list 1)) (dict "a" 2 "m" (dict "x" 2) "l" (list 2)) }}', 'map[a:2 l:[2] m:map[x:2 z:1]]']
    - ['{{ mustMergeOverwrite (dict "a" true "b" 1 "c" "x" "d" 1 "e" (list 1) "f" (dict "x" 1)) (dict "a" false "b" 0 "c" "" "d" nil "e" (list) "f" (dict)) }}', 'map[a:false b:0 c: d:<nil> e:[] f:map[x:1]]']
    - ['{{ mergeOverwrite (dict "a" 1 "b" (dict "x" 1) "c" (list 1)) (dict "a" (dict "x" 1) "b" 2 "c" (dict "x" 1)) }}', 'map[a:map[x:1] b:2 c:map[x:1]]']
    - ['{{ merge .unknown (dict "a" 1) }} {{ merge (dict "a" 1) .unknown }}', 'map[a:1] map[a:1]']
    - ['{{ $c := deepCopy .app }}{{ $_ := set $c.image "tag" "x" }}{{ $c.image.tag }} {{ .app.image.tag }} {{ mustDeepCopy .mixed }}', 'x 1.27 [1 two <nil> true map[k:v]]']
    - ['{{ deepCopy .unknown }}', null]

- about: Numbers
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ int "12" }} {{ int "010" }} {{ int "0x1f" }} {{ int "1.0" }} {{ int "1.5" }} {{ int "a" }} {{ int 2.9 }} {{ int true }} {{ int nil }} {{ int " 1" }}', '12 8 31 1 0 0 2 1 0 0']
    - ['{{ int64 .million }} {{ int64 "-3" }} {{ int64 "08" }} {{ int64 .tags }}', '1000000 -3 0 0']
    - ['{{ float64 "1.5" }} {{ float64 2 }} {{ float64 "a" }} {{ float64 "1e3" }} {{ float64 "inf" }} {{ float64 true }} {{ float64 "1_0" }} {{ float64 "-_1" }} {{ float64 "1_.5" }} {{ float64 "0x1p2" }}', '1.5 2 0 1000 +Inf 1 10 0 0 4']
    - ['{{ atoi "12" }} {{ atoi "010" }} {{ atoi "a" }} {{ atoi "99999999999999999999" }}', '12 10 0 9223372036854775807']
    - ['{{ atoi 1 }}', null]
    - ['{{ toDecimal "0777" }} {{ toDecimal 17 }} {{ toDecimal "9" }}', '511 15 0']
    - ['{{ add 1 "2" .count 1.9 }} {{ add }} {{ add1 .count }} {{ sub 1 3 }} {{ mul 2 3 4 }} {{ add 9223372036854775807 1 }}', '7 0 4 -2 24 -9223372036854775808']
    - ['{{ div 7 2 }} {{ div -7 2 }} {{ mod 7 3 }} {{ mod -7 3 }}', '3 -3 1 -1']
    - ['{{ div 1 0 }}', null]
    - ['{{ mod 1 0 }}', null]
    - ['{{ max 1 "5" 3 }} {{ biggest 1 2.9 }} {{ min 4 -2 }} {{ maxf 1 2.5 }} {{ minf 1.5 "0.5" }} {{ maxf 1 "nan" }}', '5 2 -2 2.5 0.5 NaN']
    - ['{{ addf 0.1 0.2 }} {{ add1f 1.1 }} {{ subf 1 0.9 }} {{ mulf 1.1 1.1 3 }} {{ addf }}', '0.3 2.1 0.1 3.63 0']
    - ['{{ divf 1 3 }} {{ divf 2 3 }} {{ divf 10 4 2 }} {{ divf -1 8 }} {{ divf 1 1e20 }}', '0.3333333333333333 0.6666666666666667 1.25 -0.125 0']
    - ['{{ divf 1 0 }}', null]
    - ['{{ floor 1.9 }} {{ floor -1.1 }} {{ ceil "1.1" }} {{ ceil -0.5 }}', '1 -2 2 -0']
    - ['{{ round 1.555 2 }} {{ round 2.5 0 }} {{ round -2.5 0 }} {{ round -2.4 0 }} {{ round 1.26 1 0.7 }} {{ round 1250 -2 }}', '1.56 3 -3 -3 1.2 1300']
    - ['{{ until 3 }} {{ until 0 }} {{ until -2 }} {{ untilStep 1 8 3 }} {{ untilStep 5 0 -2 }} {{ untilStep 0 5 -1 }} {{ untilStep 0 5 0 }}', '[0 1 2] [] [0 -1] [1 4 7] [5 3 1] [] []']
    - ['{{ until .count }}', null]
    - ['{{ seq 3 }}|{{ seq -1 }}|{{ seq 2 4 }}|{{ seq 4 2 }}|{{ seq 0 3 10 }}|{{ seq 10 -4 0 }}|{{ seq 0 -1 3 }}|{{ seq }}|{{ seq 0 }}', '1 2 3|1 0 -1|2 3 4|4 3 2|0 3 6 9|10 6 2|||1 0']

- about: JSON
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ toJson .app }} {{ mustToJson .mixed }}', '{"image":{"name":"nginx","tag":"1.27"},"replicas":2} [1,"two",null,true,{"k":"v"}]']
    - ['{{ toJson (list .million .large .tiny 1e21 1e-7 0.000001 -0.0 9223372036854775807) }}', '[1000000,12345678901,0.00001,1e+21,1e-7,0.000001,-0,9223372036854775807]']
    - ['{{ toJson "<a>&é😀\u2028\x01\n\b\f\x7f" }} {{ toRawJson "<a>&é\u2028\x01\b" }} {{ mustToRawJson .tags }}', "\"\\u003ca\\u003e\\u0026é😀\\u2028\\u0001\\n\\b\\f\u007f\" \"<a>&é\\u2028\\u0001\\b\" [\"a\",\"b\",\"c\"]"]
    - ['{{ toPrettyJson .servers }}', "[\n  {\n    \"host\": \"a\",\n    \"port\": 80,\n    \"weight\": 1\n  },\n  {\n    \"host\": \"b\",\n    \"port\": 443\n  }\n]"]
    - ['{{ mustToPrettyJson (dict "a" (list) "b" (dict) "c" "<") }}', "{\n  \"a\": [],\n  \"b\": {},\n  \"c\": \"\\u003c\"\n}"]
    - ['{{ mustToJson (float64 "nan") }}', null]
    - ['{{ (fromJson "{\"a\": [1, 2000000, null]}").a }} {{ mustFromJson "\"\\u00e9\"" }} {{ fromJson "true" }}', '[1 2e+06 <nil>] é true']
    - ['{{ fromJson "{" }} {{ fromJson "" | toJson }}', '<no value> null']
    - ['{{ mustFromJson "{" }}', null]

- about: Regular expressions
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ regexMatch "^[a-z]+-\\d+$" "pr-12" }} {{ mustRegexMatch "(?i)^PR" "pr" }} {{ regexMatch `^\w+$` "é" }} {{ regexMatch `^.$` "é" }}', 'true true false true']
    - ['{{ mustRegexMatch "(" "a" }}', null]
    - ['{{ regexFind `\d+` "ab12c3" }} <{{ mustRegexFind "z" "a" }}> {{ regexFind "a+?" "aaa" }} {{ regexFind "a|ab" "ab" }}', '12 <> a a']
    - ['{{ regexFind "(?=a)" "a" }}', null]
    - ['{{ regexFind `(a)\1` "aa" }}', null]
    - ['{{ regexFindAll `\d` "1a2b3" -1 }} {{ mustRegexFindAll `\d` "1a2b3" 2 }} {{ regexFindAll "z" "a" -1 | toJson }} {{ regexFindAll "a*" "baac" -1 | toJson }}', '[1 2 3] [1 2] null ["","aa",""]']
    - ['{{ regexReplaceAll "[^a-z0-9]+" "Feat/a_b" "-" }} {{ regexReplaceAll "a(x*)b" "-ab-axxb-" "${1}W" }} {{ regexReplaceAll "a(x*)b" "-ab-axxb-" "$1W" }}', '-eat-a-b -W-xxW- ---']
    - ['{{ mustRegexReplaceAll `(?P<n>\d+)` "a12" "<$n $$ $0 $9 $ ${n>" }} {{ regexReplaceAll "" "aé" "-" }} {{ regexReplaceAll "x*" "axb" "-" }}', 'a<12 $ 12  $ ${n> -a-é- -a-b-']
    - ['{{ regexReplaceAllLiteral "a(x*)b" "-axb-" "${1}" }} {{ mustRegexReplaceAllLiteral `\.` "a.b" "$" }}', '-${1}- a$b']
    - ['{{ regexSplit "z+" "pizza" -1 }} {{ mustRegexSplit "," "a,b,c," 2 | toJson }} {{ regexSplit "" "abc" -1 }} {{ regexSplit "," ",a," -1 | toJson }} {{ regexSplit "," "a" 0 | toJson }}', '[pi a] ["a","b,c,"] [a b c] ["","a",""] null']
    - ['{{ regexQuoteMeta "1.2+[a]-b/$" }}', '1\.2\+\[a\]-b/\$']
    - ['{{ regexFind `[\w-.]+` "a-b.c d" }} {{ regexFind `[[:alpha:]]+` "1ab" }} {{ regexFind `[]a[]+` "[a]" }} {{ regexFind `a{,2}` "a{,2}" }} {{ regexFind `\Qa.b\E+` "a.bb" }}', 'a-b.c ab [a] a{,2} a.bb']
    - ['{{ regexFind `\/\_\-\<` "/_-<" }} {{ regexFind `[a&&b~~]+` "a&~" }} {{ regexFind `\x41\x{42}\z` "AB" }} {{ regexFind `(?s)a.b` "a\nb" | quote }} {{ regexFindAll `(?m)^\w\b` "a\nb" -1 }}', '/_-< a&~ AB "a\nb" [a b]']
    - ['{{ regexFind `[_--]` "_" }}', null]
    - ['{{ regexFind `[a-z0-9-_.]+` "a-_9.B" }} {{ regexFind `[^-a]+` "-ab" }} {{ regexFind `[+--]+` "+,-" }}', 'a-_9. b +,-']
    - ['{{ regexFindAll `\s` "a\vb \f" -1 | toJson }} {{ regexFind `\S+` "a\vb c" | toJson }} {{ regexFind `[\s-a]+` "\vb a-" }} {{ regexFind `[^\S]+` "a\v b" | toJson }}', '[" ","\f"] "a\u000bb"  a- " "']

- about: Paths, URLs and encodings
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ base "a/b.txt" }} {{ base "a/b/" }} {{ base "" }} {{ osBase "/" }}', 'b.txt b . /']
    - ['{{ dir "a/b/c" }} {{ dir "a" }} {{ dir "/a" }} {{ osDir "a/b/" }}', 'a/b . / a/b']
    - ['{{ clean "a//b/../c/." }} {{ clean "../../a" }} {{ clean "/../a" }} {{ osClean "" }} {{ clean "a/../.." }}', 'a/c ../../a /a . ..']
    - ['{{ ext "a.tar.gz" }} <{{ ext "a.b/c" }}> {{ osExt ".rc" }} {{ isAbs "/a" }} {{ osIsAbs "a" }}', '.gz <> .rc true false']
    - ['{{ urlParse "https://ann@example.com:8443/a%20b?x=1&y=%20#top" | toJson }}', '{"fragment":"top","host":"example.com:8443","hostname":"example.com","opaque":"","path":"/a b","query":"x=1\u0026y=%20","scheme":"https","userinfo":"ann"}']
    - ['{{ (urlParse "https://[2001:db8::1]:6443").hostname }} {{ (urlParse "example.com/a").path }} {{ (urlParse "mailto:a@example.com").opaque }}', '2001:db8::1 example.com/a a@example.com']
    - ['{{ urlParse "git@example.com:a/b.git" }}', null]
    - ['{{ urlParse "https://example.com:port" }}', null]
    - ['{{ urlParse "https://a%20b" }}', null]
    - ['{{ urlJoin (dict "scheme" "https" "host" "example.com:80" "path" "a b" "query" "x=1" "fragment" "t p" "userinfo" "ann") }}', 'https://ann@example.com:80/a%20b?x=1#t%20p']
    - ['{{ urlParse "ssh://git@example.com/a/b.git" | urlJoin }} {{ urlJoin (dict "host" "example.com") }} {{ urlJoin (dict "scheme" "file" "path" "/a") }}', 'ssh://git@example.com/a/b.git //example.com file:///a']
    - ['{{ urlJoin (dict "host" 1) }}', null]
    - ['{{ b64enc "größe?" }} {{ b64dec "Z3LDtsOfZT8=" }} {{ b64dec "YW\nJj" }} <{{ b64enc "" }}>', 'Z3LDtsOfZT8= größe? abc <>']
    - ['{{ b32enc "größe?" }} {{ b32dec "MFRGG===" }} {{ b32enc "a" }}', 'M5ZMHNWDT5ST6=== abc ME======']
    - ['{{ sha1sum "a" }} {{ adler32sum "Hello world!" }}', '86f7e437faa5a7fce15d1ddcb9eaeaea377667b8 487130206']
    - ['{{ sha256sum "größe" }} {{ .name | sha256sum | trunc 8 }}', 'd353a2671b67afff0941ae456e5c76e9394bd6579774ae7542a6185fb9843384 8d9001d3']
    - ['{{ sha512sum "" }}', 'cf83e1357eefb8bdf1542850d66d8007d620e4050b5715dc83f4a921d36ce9ce47d0d13c5d85f2b0ff8318d2877eec2f63b931bd47417a81a538327af927da3e']

- about: Versions
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ $v := semver "v1.2.3-rc.1+b5" }}{{ $v }} {{ $v.Major }} {{ $v.Minor }} {{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }}', '1.2.3-rc.1+b5 1 2 3 rc.1 b5 v1.2.3-rc.1+b5']
    - ['{{ semver "1.2" }} {{ (semver "1").String }} {{ semver "01.02.03" }} {{ toJson (semver "v1.2") }} {{ eq (semver "1.2.3").Major 1 }}', '1.2.0 1.0.0 1.2.3 "1.2.0" true']
    - ['{{ semver "latest" }}', null]
    - ['{{ semver "1.2.3.4" }}', null]
    - ['{{ semver "1.2.3-01" }}', null]
    - ['{{ $v := semver "1.2.3" }}{{ $v.Compare (semver "1.10.0") }} {{ semver "1.2.3+a" | $v.Equal }} {{ $v.LessThan $v }} {{ $v.LessThanEqual $v }} {{ $v.GreaterThan (semver "1.2.3-a") }} {{ $v.GreaterThanEqual $v }}', '-1 true false true true true']
    - ['{{ $v := semver "v1.2.3-rc.1" }}{{ $v.IncMajor }} {{ $v.IncMinor }} {{ $v.IncPatch }} {{ (semver "1.2.3").IncPatch }}', '2.0.0 1.3.0 1.2.3 1.2.4']
    - ['{{ add (semver "1.2.3").Minor 1 }} {{ quote (semver "1.2") }}', '3 "1.2.0"']
    - ['{{ semverCompare ">=1.2.0" "1.10.0" }} {{ semverCompare "^1.2" "2.0.0" }} {{ semverCompare "~1.2.3" "v1.2.9" }} {{ semverCompare "1.x" "1.5" }}', 'true false true true']
    - ['{{ semverCompare ">=1.28" "1.29.1-eks-1" }} {{ semverCompare ">=1.28-0" "1.29.1-eks-1" }} {{ semverCompare ">=1.0.0-0 <2" "1.5.0-rc.1" }}', 'false true true']
    - ['{{ semverCompare "1.2 - 1.4.5" "1.4.5" }} {{ semverCompare "<1 || >3, !=4.0.1" "4.0.1" }} {{ semverCompare "^0.2.3" "0.3.0" }} {{ semverCompare "*" "0.0.1" }}', 'true false false true']
    - ['{{ semverCompare "!=1.2.3" "1.3.0-rc.1" }} {{ semverCompare "!=1.x" "2.0.0-rc.1" }} {{ semverCompare "^*" "1.0.0" }} {{ semverCompare "<=*" "1.0.0" }} {{ semverCompare "!=*" "1.0.0" }}', 'false false false false true']
    - ['{{ semverCompare "!=1.2.x-0" "1.2.5" }} {{ semverCompare "!=1.2.x-0" "1.2.5-0" }} {{ semverCompare "<=*" "0.0.9" }} {{ semverCompare "^*" "0.0.1" }}', 'true false true false']
    - ['{{ semverCompare "main" "1.0.0" }}', null]
    - ['{{ semverCompare "" "1.0.0" }}', null]
    - ['{{ semverCompare ">1" "main" }}', null]

- about: Times
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ date "2006-01-02 15:04:05 MST" 1700000000 }} {{ htmlDate (int64 "86400") }}', '2023-11-14 22:13:20 UTC 1970-01-02']
    - ['{{ dateInZone "Mon Jan _2 3:04PM MST -07:00 002" 1720000000 "Europe/Berlin" }} {{ date_in_zone "15:04 Z07:00" 0 "Nowhere" }} {{ htmlDateInZone 0 "America/New_York" }}', 'Wed Jul  3 11:46AM CEST +02:00 185 00:00 Z 1969-12-31']
    - ['{{ toDate "2006-01-02" "2024-02-29" }}|{{ toDate "2006-01-02" "2023-02-29" }}', '2024-02-29 00:00:00 +0000 UTC|0001-01-01 00:00:00 +0000 UTC']
    - ['{{ mustToDate "2006-01-02T15:04:05Z07:00" "2024-01-02T03:04:05.25+02:00" }}', '2024-01-02 03:04:05.25 +0200 +0200']
    - ['{{ mustToDate "2006-01-02" "soon" }}', null]
    - ['{{ toDate "Jan 2, 06 3pm" "feb 3, 69 4pm" | date "Monday, January 2 2006 03:04:05.000 pm" }}', 'Monday, February 3 1969 04:00:00.000 pm']
    - ['{{ $t := toDate "2006-01-02" "2024-01-31" }}{{ dateModify "-1.5h" $t }}|{{ date_modify "a" $t }}|{{ mustDateModify "24h" $t }}|{{ must_date_modify "1m1ms" $t }}', '2024-01-30 22:30:00 +0000 UTC|2024-01-31 00:00:00 +0000 UTC|2024-02-01 00:00:00 +0000 UTC|2024-01-31 00:01:00.001 +0000 UTC']
    - ['{{ toDate "2006" "2024" | mustDateModify "1d" }}', null]
    - ['{{ toDate "2006-01-02" "2024-01-31" | unixEpoch }} {{ toDate "2006" "2024" | toJson }} {{ toDate "2006" "2024" | toYaml }}', '1706659200 "2024-01-01T00:00:00Z" "2024-01-01T00:00:00Z"']
    - ['{{ $t := toDate "2006-01-02 15:04:05 -0700" "2024-03-04 05:06:07 +0100" }}{{ $t.Year }} {{ $t.YearDay }} {{ $t.Day }} {{ $t.Hour }} {{ $t.Minute }} {{ $t.Second }} {{ $t.Unix }} {{ $t.UTC.String }} {{ $t.Format "06/1/2" }}', '2024 64 4 5 6 7 1709525167 2024-03-04 04:06:07 +0000 UTC 24/3/4']
    - ['{{ $a := toDate "2006" "2023" }}{{ $b := toDate "2006" "2024" }}{{ $a.Before $b }} {{ $a.After $b }} {{ $a.Equal $a }} {{ $a.IsZero }} {{ (toDate "2006" "").IsZero }}', 'true false true false true']
    - ['{{ duration "95" }} {{ duration (int64 3700) }} {{ duration 95 }} {{ duration "-5" }} {{ duration .count }}', '1m35s 1h1m40s 0s -5s 0s']
    - ['{{ durationRound "2h10m5s" }} {{ durationRound "2400h" }} {{ durationRound "1h" }} {{ durationRound "-90s" }} {{ durationRound "a" }}', '2h 3mo 60m 1m 0s']

- about: A cluster's parameters
  spec:
    goTemplate: true
    generators: [{clusters: {selector: {matchLabels: {stage: prod}}, values: {where: 'in {{ .name }}'}}}]
  cases:
    - ['{{ .name }} {{ .nameNormalized }} {{ .server }} <{{ .project }}>', 'East_1 east-1 https://east.invalid <>']
    - ['{{ .metadata.labels.stage }} {{ .metadata.annotations.team }} {{ .values.where }}', 'prod shop in East_1']
    - ['{{ .metadata.labels.unknown }} {{ .values.unknown }}', '<no value> <no value>']
    - ['<{{ index .metadata.labels "unknown" }}{{ index .metadata.annotations "unknown" }}{{ index .values "unknown" }}>', '<>']
    - ['{{ index .metadata.labels "unknown" | upper | default "x" }} {{ eq (index .metadata.labels "unknown") "" }}', 'x true']
    - ['{{ typeOf .metadata }} {{ typeOf .metadata.labels }} {{ typeOf .values }}', 'map[string]interface {} map[string]string map[string]string']
    - ['{{ toYaml .metadata }}', "annotations:\n  team: shop\nlabels:\n  argocd.argoproj.io/secret-type: cluster\n  stage: prod"]

- about: A cluster's parameters, with missingkey=zero
  spec:
    goTemplate: true
    generators: [{clusters: {selector: {matchLabels: {stage: prod}}, values: {where: 'in {{ .name }}'}}}]
    goTemplateOptions: [missingkey=zero]
  cases:
    - ['<{{ .metadata.labels.unknown }}{{ .values.unknown }}> {{ .unknown }}', '<> <no value>']

- about: A cluster's parameters, in the plain style
  spec:
    goTemplate: false
    generators: [{clusters: {selector: {matchLabels: {stage: prod}}, values: {where: 'in {{name}}'}}}]
  cases:
    - ['{{name}} {{nameNormalized}} {{server}} <{{project}}>', 'East_1 east-1 https://east.invalid <>']
    - ['{{metadata.labels.stage}} {{metadata.annotations.team}} {{values.where}} {{metadata.labels.unknown}}', 'prod shop in East_1 {{metadata.labels.unknown}}']

- about: Differences on purpose
  spec:
    goTemplate: true
    generators: *list
  cases:
    - ['{{ now | date "2006" | len }}', '4', null]
    - ['{{ date "2006" "soon" | len }}', '4', null]
    - ['{{ randAlphaNum 5 | len }}', '5', null]
    - ['{{ derivePassword 1 "pin" "a" "b" "c" }}', '9016', null]
    - ['{{ b64dec "?" }}', 'illegal base64 data at input byte 0', null]
    - ['{{ b64dec "/w==" | len }}', '1', null]
    - ['{{ b32dec "?" }}', 'illegal base32 data at input byte 0', null]
    - ['{{ toJson (float64 "nan") }}', '', null]
    - ['{{ regexMatch "(" "a" }}', 'false', null]
    - ['{{ regexFind `\pL+` "1aé" }}', 'aé', null]
    - ['{{ regexMatch "(?i)é" "É" }}', 'true', 'false']
    - ['{{ regexFind "a++" "aa" }}', null, 'aa']
    - ['{{ fromYaml "a: 1\n---\nb: 2" }}', 'map[a:1]', null]
    - ['{{ $l := splitList "," "b,a" }}{{ sortAlpha $l }} {{ $l }}', '[a b] [a b]', '[a b] [b a]']
    - ['{{ trunc 3 "größe" | len }}', '3', '5']
    - ['{{ (toDate "2006" "2024").Month }}', 'January', null]
    - ['{{ 1i }}', '(0+1i)', null]

- about: Differences on purpose, with a cluster's parameters
  spec:
    goTemplate: true
    generators: [{clusters: {selector: {matchLabels: {stage: prod}}, values: {where: 'in {{ .name }}'}}}]
  cases:
    - ['{{ hasKey .metadata.labels "stage" }}', null, 'true']
