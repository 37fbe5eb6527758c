# Each case's spec is laid over the base. `apps` is what `argocd appset generate` 3.4.3 prints for it; null is an error.
# `ours` is our result, where it differs on purpose.
base:
  goTemplate: true
  generators:
    - list:
        elements:
          - name: shop
            env: prod
            empty: ''
            count: 3
            enabled: true
            disabled: false
            tags: [a, b, c]
            labels: {tier: web, app.kubernetes.io/name: shop}
            app: {replicas: 2, image: {name: nginx, tag: '1.27'}}
  template: {metadata: {name: '{{ .name }}'}, spec: {project: default, source: {repoURL: r}, destination: {server: s}}}

cases:
  - about: Keys and every string are filled in, and other values stay
    spec:
      template:
        metadata: {name: '{{ .name }}', namespace: other, labels: {'{{ .env }}/x': '{{ .name }}'}, finalizers: ['example.com/{{ .env }}']}
        spec:
          revisionHistoryLimit: 0
          source:
            repoURL: https://example.com/{{ .name }}.git
            helm:
              valueFiles: ['{{ .env }}.yaml']
              parameters: [{name: '{{ .env }}', value: '{{ .count }}', forceString: true}]
              valuesObject: {'{{ .env }}': {count: '{{ .count }}', fixed: 3, list: ['{{ .name }}', 1.5, false]}}
          syncPolicy: {automated: {prune: true}}
    apps:
      - metadata: {name: shop, labels: {prod/x: shop}, finalizers: [example.com/prod]}
        spec: {source: {repoURL: 'https://example.com/shop.git', helm: {valueFiles: [prod.yaml], parameters: [{name: prod, value: '3', forceString: true}], valuesObject: {prod: {count: '3', fixed: 3, list: [shop, 1.5, false]}}}}, destination: {server: s}, project: default, syncPolicy: {automated: {prune: true}}, revisionHistoryLimit: 0}
  - about: The same in the plain style
    spec:
      goTemplate: false
      generators: [{list: {elements: [{name: a, values: {x: b}}, {name: c}]}}]
      template:
        metadata: {name: '{{name}}', annotations: {'{{name}}': '{{values.x}}'}}
        spec: {source: {repoURL: r, helm: {valuesObject: {'{{name}}': ['{{values.x}}', '{{ .Release.Name }}']}}}}
    apps:
      - metadata: {name: a, annotations: {a: b}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valuesObject: {a: [b, '{{ .Release.Name }}']}}}, destination: {server: s}, project: default}
      - metadata: {name: c, annotations: {c: '{{values.x}}'}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valuesObject: {c: ['{{values.x}}', '{{ .Release.Name }}']}}}, destination: {server: s}, project: default}
  - about: The plain style takes only strings
    spec: {goTemplate: false, generators: [{list: {elements: [{name: a, count: 1}]}}]}
    apps: null
  - about: The plain style leaves other values of elementsYaml alone
    spec:
      goTemplate: false
      generators: [{list: {elements: [], elementsYaml: '[{name: a, count: 1, m: {k: v}}]'}}]
      template: {metadata: {name: '{{name}}-{{count}}-{{m.k}}'}}
    apps:
      - metadata: {name: 'a-{{count}}-{{m.k}}', finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: The plain style has no use for options
    spec:
      goTemplate: false
      goTemplateOptions: [missingkey=error]
      generators: [{list: {elements: [{name: a}]}}]
      template: {metadata: {name: '{{unknown}}'}}
    apps:
      - metadata: {name: '{{unknown}}', finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: With no parameters the template stands as it is, and gets no finalizer
    spec: {generators: [{list: {elements: [{}]}}], template: {metadata: {name: '{{ print 1 }}'}}}
    apps:
      - metadata: {name: '{{ print 1 }}'}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: With no parameters the patch is still rendered
    spec: {generators: [{list: {elements: [{}]}}], templatePatch: 'metadata: {name: a{{ print 1 }}}'}
    apps:
      - metadata: {name: a1}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: preserveResourcesOnDeletion leaves the finalizer out
    spec: {syncPolicy: {preserveResourcesOnDeletion: true}}
    apps:
      - metadata: {name: shop}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: One element that fails fails all
    spec:
      goTemplateOptions: [missingkey=error]
      generators: [{list: {elements: [{name: a}, {other: b}]}}]
    apps: null
  - about: A mistake in a key
    spec: {template: {metadata: {labels: {'{{ a }}': b}}}}
    apps: null
  - about: Fields that come out empty
    spec:
      template:
        metadata: {labels: {a: '{{ .empty }}'}}
        spec: {source: {repoURL: r, path: '{{ .empty }}', helm: {releaseName: a, valueFiles: ['{{ .empty }}'], valuesObject: {a: '{{ .empty }}'}}}}
    apps:
      - metadata: {name: shop, labels: {a: ''}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valueFiles: [''], releaseName: a, valuesObject: {a: ''}}}, destination: {server: s}, project: default}
  - about: Nulls in a template's values
    spec: {template: {spec: {source: {repoURL: r, helm: {valuesObject: {a: null, b: [null, {c: null}], d: {}}}}}}}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valuesObject: {b: [null, {}], d: {}}}}, destination: {server: s}, project: default}
  - about: A generator's template goes before the set's
    spec:
      generators:
        - list:
            elements: [{name: a}]
            template:
              metadata: {labels: {a: own, b: own}}
              spec: {project: '', destination: {namespace: own}, source: {repoURL: '', path: own, helm: {valueFiles: [own], valuesObject: {a: own}}}}
      template:
        metadata: {labels: {b: set, c: set}}
        spec: {source: {repoURL: r, path: set, helm: {releaseName: set, valueFiles: [set], valuesObject: {b: set}}}}
    apps:
      - metadata: {name: a, labels: {a: own, b: own, c: set}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, path: own, helm: {valueFiles: [own], releaseName: set, valuesObject: {a: own}}}, destination: {server: s, namespace: own}, project: default}
  - about: What one field sets, later fields and the patch see
    spec:
      template:
        metadata:
          name: '{{ $_ := set . "full" (print .name "-" .env) }}{{ .full }}'
          labels: {a: '{{ .full }}{{ $_ := set . "at" "labels" }}'}
          annotations: {a: '{{ .at }}{{ $_ := set . "at" "annotations" }}'}
        spec:
          source: {repoURL: '{{ .at }}{{ $_ := set . "at" 1 }}', path: '{{ typeOf .at }}{{ $_ := set . "at" "path" }}'}
          destination: {server: '{{ .at }}{{ $_ := set . "at" "server" }}', namespace: '{{ .at }}'}
      templatePatch: 'spec: {info: [{name: a, value: {{ .full }}}]}'
    apps:
      - metadata: {name: shop-prod, labels: {a: shop-prod}, annotations: {a: labels}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: annotations, path: int}, destination: {server: path, namespace: server}, project: default, info: [{name: a, value: shop-prod}]}
  - about: What one app sets, the next does not see
    spec:
      generators: [{list: {elements: [{name: a}, {name: b}]}}]
      template: {metadata: {name: '{{ .name }}-{{ .seen }}{{ $_ := set . "seen" 1 }}'}}
    apps:
      - metadata: {name: 'a-<no value>', finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
      - metadata: {name: 'b-<no value>', finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A variable or definition ends with its field
    spec: {template: {metadata: {name: '{{ define "t" }}a{{ end }}b', labels: {a: '{{ template "t" }}'}}}}
    apps: null
  - about: A patch with conditions and loops
    spec:
      templatePatch: |
        metadata:
          labels:
            {{- range $key, $value := .labels }}
            {{ $key }}: {{ $value | quote }}
            {{- end }}
        spec:
          source:
            helm:
              valueFiles: {{ toJson .tags }}
              valuesObject: {{- .app | toYaml | nindent 8 }}
          {{- if .enabled }}
          syncPolicy:
            automated: {prune: {{ .enabled }}}
          {{- end }}
    apps:
      - metadata: {name: shop, labels: {app.kubernetes.io/name: shop, tier: web}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valueFiles: [a, b, c], valuesObject: {image: {name: nginx, tag: '1.27'}, replicas: 2}}}, destination: {server: s}, project: default, syncPolicy: {automated: {prune: true}}}
  - about: A patch in JSON
    spec: {templatePatch: ' {"spec": {"source": {"path": "{{ .env }}\/a"}}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, path: prod/a}, destination: {server: s}, project: default}
  - about: A patch that starts with a brace must be JSON
    spec: {templatePatch: '{spec: {source: {path: a}}}'}
    apps: null
  - about: A patch in the plain style
    spec:
      goTemplate: false
      generators: [{list: {elements: [{name: a, prune: 'true'}]}}]
      template: {metadata: {name: '{{name}}'}}
      templatePatch: 'spec: {syncPolicy: {automated: {prune: {{prune}} }}}'
    apps:
      - metadata: {name: a, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default, syncPolicy: {automated: {prune: true}}}
  - about: A patch that gives nothing
    spec: {templatePatch: "{{ if .disabled }}\nspec: {source: {path: a}}\n{{ end }}\n"}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: An empty patch
    spec: {templatePatch: ''}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch that gives an empty spec
    spec: {templatePatch: "spec:\n{{ if .disabled }}\n  source: {path: a}\n{{ end }}\n"}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {project: default}
  - about: A patch that gives empty metadata
    spec: {templatePatch: "metadata:\n{{ if .disabled }}\n  labels: {a: b}\n{{ end }}\n"}
    apps:
      - metadata: {}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch merges maps, replaces lists and removes by null
    spec:
      template:
        metadata: {labels: {a: '1', b: '2'}}
        spec:
          source: {repoURL: r, path: a, helm: {parameters: [{name: a, value: '1'}], valuesObject: {a: 1, b: 2}}}
          syncPolicy: {automated: {}, syncOptions: [A=true]}
      templatePatch: |
        metadata: {labels: {a: null, c: '3'}}
        spec:
          source: {path: null, helm: {parameters: [{name: b, value: '2'}], valuesObject: {a: null, c: 3, l: [2]}}}
          syncPolicy: {automated: null, syncOptions: [B=true]}
    apps:
      - metadata: {name: shop, labels: {b: '2', c: '3'}, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {parameters: [{name: b, value: '2'}], valuesObject: {b: 2, c: 3, l: [2]}}}, destination: {server: s}, project: default, syncPolicy: {syncOptions: [B=true]}}
  - about: Nulls in values that a patch adds
    spec: {templatePatch: 'spec: {source: {helm: {valuesObject: {a: null, b: {c: null}, l: [null, {d: null}]}}}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valuesObject: {b: {}, l: [null, {}]}}}, destination: {server: s}, project: default}
  - about: Nulls in the values of a list that a patch replaces
    spec:
      template: {spec: {source: null, sources: [{repoURL: a}]}}
      templatePatch: 'spec: {sources: [{repoURL: b, path: null, helm: {valuesObject: {a: null, b: {c: null}}}}]}'
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {destination: {server: s}, project: default, sources: [{repoURL: b, helm: {valuesObject: {a: null, b: {c: null}}}}]}
  - about: Nulls in the values of a list that a patch adds
    spec: {templatePatch: 'spec: {sources: [{repoURL: b, helm: {valuesObject: {a: null, b: 1}}}]}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default, sources: [{repoURL: b, helm: {valuesObject: {b: 1}}}]}
  - about: A patch adds finalizers
    spec:
      template: {metadata: {finalizers: [a, b]}}
      templatePatch: 'metadata: {finalizers: [c, b]}'
    apps:
      - metadata: {name: shop, finalizers: [c, a, b]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch adds to the finalizer that an app gets by default
    spec: {templatePatch: 'metadata: {finalizers: [a]}'}
    apps:
      - metadata: {name: shop, finalizers: [a, resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: An empty list of finalizers removes none
    spec: {templatePatch: 'metadata: {finalizers: []}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A null removes the finalizers
    spec: {templatePatch: 'metadata: {finalizers: null}'}
    apps:
      - metadata: {name: shop}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch removes one finalizer
    spec:
      template: {metadata: {finalizers: [a, b]}}
      templatePatch: 'metadata: {$deleteFromPrimitiveList/finalizers: [a]}'
    apps:
      - metadata: {name: shop, finalizers: [b]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch changes the name, and neither the project nor the namespace
    spec: {templatePatch: "metadata: {name: other, namespace: other}\nspec: {project: other}"}
    apps:
      - metadata: {name: other, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: '$patch: replace'
    spec: {templatePatch: 'spec: {destination: {$patch: replace, name: a}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {name: a}, project: default}
  - about: '$patch: delete'
    spec:
      template: {spec: {syncPolicy: {automated: {prune: true}, syncOptions: [A=true]}}}
      templatePatch: 'spec: {syncPolicy: {automated: {$patch: delete}}}'
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default, syncPolicy: {automated: {}, syncOptions: [A=true]}}
  - about: '$patch: delete, of what is not there'
    spec:
      template: {spec: {syncPolicy: {syncOptions: [A=true]}}}
      templatePatch: 'spec: {syncPolicy: {automated: {$patch: delete}}}'
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default, syncPolicy: {syncOptions: [A=true]}}
  - about: '$patch: replace, of what is not there'
    spec: {templatePatch: 'spec: {syncPolicy: {$patch: replace, syncOptions: [A=true]}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: An unknown directive
    spec: {templatePatch: 'spec: {destination: {$patch: other}}'}
    apps: null
  - about: A patch asks for a sync
    spec: {templatePatch: 'operation: {sync: {revision: main}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
        operation: {sync: {revision: main}}
  - about: A template cannot ask for a sync
    spec: {template: {operation: {sync: {revision: main}}}}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: A patch is YAML 1.1
    spec: {templatePatch: 'spec: {syncPolicy: {automated: {prune: yes}}, source: {helm: {valuesObject: {mode: 0644, on: off, at: 2024-01-02}}}}'}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, helm: {valuesObject: {at: '2024-01-02', mode: 420, 'true': false}}}, destination: {server: s}, project: default, syncPolicy: {automated: {prune: true}}}
  - about: A patch after a document's mark
    spec: {templatePatch: "---\nspec: {source: {path: a}}\n"}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, path: a}, destination: {server: s}, project: default}
  - about: The last of two equal keys in a patch counts
    spec: {templatePatch: "spec: {source: {path: a}}\nspec: {source: {targetRevision: b}}\n"}
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, targetRevision: b}, destination: {server: s}, project: default}
  - about: A patch that is not YAML
    spec: {templatePatch: 'spec: ['}
    apps: null
  - about: A patch that is a list
    spec: {templatePatch: '- a'}
    apps: null
  - about: A patch that is text
    spec: {templatePatch: '{{ .name }}'}
    apps: null
  - about: A patch with an unknown key
    spec: {goTemplateOptions: [missingkey=error], templatePatch: 'spec: {source: {path: {{ .unknown }}}}'}
    apps: null
  - about: A patch with text for a bool
    spec: {templatePatch: 'spec: {syncPolicy: {automated: {prune: "true"}}}'}
    apps: null
  - about: A patch with a number for text
    spec: {templatePatch: 'spec: {source: {targetRevision: 1.10}}'}
    apps: null
  - about: A patch with a number for a label
    spec: {templatePatch: 'metadata: {labels: {a: {{ .count }}}}'}
    apps: null
  - about: A patch with text for the finalizers
    spec: {templatePatch: 'metadata: {finalizers: a}'}
    apps: null
  - about: A patch with a list for the metadata
    spec: {templatePatch: 'metadata: [a]'}
    apps: null
  - about: A patch with text for the spec
    spec: {templatePatch: 'spec: a'}
    apps: null
  - about: On purpose, we merge maps deep within values
    spec:
      template: {spec: {source: {repoURL: r, helm: {valuesObject: {m: {a: 1}}}}}}
      templatePatch: 'spec: {source: {helm: {valuesObject: {m: {b: 2}}}}}'
    ours: [{metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}, spec: {project: default, destination: {server: s}, source: {repoURL: r, helm: {valuesObject: {m: {a: 1, b: 2}}}}}}]
    apps: null
  - about: On purpose, we keep a field that we do not know, for the app to report
    spec: {templatePatch: 'spec: {source: {other: a}}'}
    ours: [{metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}, spec: {project: default, destination: {server: s}, source: {repoURL: r, other: a}}}]
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {server: s}, project: default}
  - about: On purpose, we refuse $retainKeys
    spec: {templatePatch: 'spec: {destination: {$retainKeys: [name], name: a}}'}
    ours: null
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r}, destination: {name: a}, project: default}
  - about: On purpose, we refuse a second document
    spec: {templatePatch: "spec: {source: {path: a}}\n---\nspec: {source: {path: b}}\n"}
    ours: null
    apps:
      - metadata: {name: shop, finalizers: [resources-finalizer.argocd.argoproj.io]}
        spec: {source: {repoURL: r, path: a}, destination: {server: s}, project: default}
