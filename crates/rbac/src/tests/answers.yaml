# What `argocd admin settings rbac can` 3.4.3 answers. `data` is that of argocd-rbac-cm, and each case is
# ANSWER|SUBJECT|ACTION|RESOURCE|OBJECT.
- name: the built-in roles
  data: {}
  cases:
    - Yes|admin|get|applications|default/web
    - Yes|admin|override|applications|default/team/web
    - Yes|admin|action/apps/Deployment/restart|applications|default/web
    - Yes|admin|delete//Pod/shop/web-1|applications|default/web
    - Yes|admin|update/apps/Deployment/shop/web|applications|default/web
    - No|admin|get|applications|web
    - No|admin|invoke|extensions|metrics
    - Yes|admin|create|exec|default/web
    - No|admin|get|exec|default/web
    - Yes|admin|update|accounts|ci
    - No|admin|delete|accounts|ci
    - No|admin|update|gpgkeys|ABCD
    - Yes|admin|delete|gpgkeys|ABCD
    - Yes|admin|create|write-repositories|https://git.example/a.git
    - Yes|admin|delete|applicationsets|default/all
    - No|admin|sync|applicationsets|default/all
    - No|admin|delete|logs|default/web
    - Yes|role:admin|update|certificates|git.example
    - Yes|role:admin|get|logs|default/web
    - Yes|role:readonly|get|clusters|https://far.example
    - Yes|role:readonly|get|projects|default
    - Yes|role:readonly|get|accounts|admin
    - No|role:readonly|sync|applications|default/web
    - No|role:readonly|create|exec|default/web
    - No|role:readonly|update|projects|default
    - No|ann|get|applications|default/web
- name: roles, and denials
  data:
    policy.csv: |
      # The shop's people.
      p, role:shop, applications, *, shop/*, allow
      p, role:shop, applications, delete, shop/db, deny
      p, role:shop, logs, get, shop/*, allow

      g, ann, role:shop
      g, bob, role:shop
      g, bob, role:admin
      p, cy, applications, sync, shop/web, allow
      p, cy, applications, update/*/Pod/*, shop/web, allow
      g, dee, admin
      g, eve, role:readonly
      p, eve, *, *, bank/*, deny
      p, admin, clusters, delete, *, deny
  cases:
    - Yes|ann|sync|applications|shop/web
    - Yes|ann|delete|applications|shop/web
    - No|ann|delete|applications|shop/db
    - Yes|ann|delete//Pod/shop/db-0|applications|shop/db
    - Yes|ann|get|applications|shop/team/web
    - No|ann|get|applications|shopping/web
    - No|ann|get|applicationsets|shop/web
    - Yes|ann|get|logs|shop/web
    - No|Ann|get|applications|shop/web
    - No|bob|delete|applications|shop/db
    - Yes|bob|delete|applications|bank/db
    - Yes|cy|sync|applications|shop/web
    - No|cy|get|applications|shop/web
    - No|cy|sync|applications|shop/web2
    - Yes|cy|update//Pod/shop/web-1|applications|shop/web
    - No|cy|update/apps/Deployment/shop/web|applications|shop/web
    - No|cy|update|applications|shop/web
    - Yes|dee|create|projects|new
    - No|dee|delete|clusters|https://far.example
    - Yes|eve|get|applications|shop/web
    - No|eve|get|applications|bank/web
    - Yes|eve|get|projects|bank
    - No|admin|delete|clusters|https://far.example
    - Yes|role:admin|delete|clusters|https://far.example
- name: a default role
  data:
    policy.default: role:visitor
    policy.csv: |
      g, role:visitor, role:readonly
      p, role:visitor, logs, get, */*, deny
      p, ann, applications, get, */*, deny
      p, bob, logs, get, shop/*, allow
  cases:
    - Yes|anybody|get|applications|shop/web
    - No|anybody|sync|applications|shop/web
    - No|anybody|get|logs|shop/web
    - Yes|ann|get|applications|shop/web
    - Yes|bob|get|logs|shop/web
    - Yes|admin|get|logs|shop/web
- name: several files
  data:
    policy.csv: p, role:ci, applications, sync, */*, allow
    policy.people.csv: g, ci, role:ci
    policy.a.limits.csv: p, ci, applications, sync, bank/*, deny
    policy.txt: g, ann, role:admin
    other.csv: g, bob, role:admin
  cases:
    - Yes|ci|sync|applications|shop/web
    - No|ci|sync|applications|bank/web
    - No|ann|get|applications|shop/web
    - No|bob|get|applications|shop/web
- name: globs
  data:
    policy.csv: |
      p, one, applications, get, shop/web-?, allow
      p, range, applications, get, shop/web-[1-3], allow
      p, list, applications, get, shop/web-[abc], allow
      p, not, applications, get, shop/[!d]*, allow
      p, either, applications, "{get,sync}", "{shop,bank}/*", allow
      p, nested, applications, get, "shop/{db,web-{a,b}}", allow
      p, stars, app*, get, */*-dev-*, allow
      p, double, applications, get, shop/**, allow
      p, escaped, applications, get, shop/\*, allow
      p, dot, applications, get, shop/a.b, allow
      p, open, applications, get, shop/[a, allow
      p, ranges, applications, get, shop/[a-z0-9], allow
      p, urls, repositories, get, https://git.example/team/*, allow
      p, team-*, applications, get, */*, allow
  cases:
    - Yes|one|get|applications|shop/web-1
    - No|one|get|applications|shop/web-12
    - No|one|get|applications|shop/web-
    - Yes|range|get|applications|shop/web-2
    - No|range|get|applications|shop/web-4
    - Yes|list|get|applications|shop/web-b
    - No|list|get|applications|shop/web-d
    - Yes|not|get|applications|shop/web
    - No|not|get|applications|shop/db
    - Yes|either|sync|applications|bank/web
    - No|either|delete|applications|bank/web
    - No|either|get|applications|post/web
    - Yes|nested|get|applications|shop/web-b
    - Yes|nested|get|applications|shop/db
    - No|nested|get|applications|shop/web-c
    - Yes|stars|get|applicationsets|shop/a-dev-1
    - Yes|stars|get|applications|shop/team/a-dev-
    - No|stars|get|applications|shop-dev-1/a
    - Yes|double|get|applications|shop/team/web
    - Yes|escaped|get|applications|shop/*
    - No|escaped|get|applications|shop/web
    - No|dot|get|applications|shop/aXb
    - No|open|get|applications|shop/[a
    - No|ranges|get|applications|shop/a
    - Yes|urls|get|repositories|https://git.example/team/a/b.git
    - No|urls|get|repositories|https://git.example/other/a.git
    - No|team-a|get|applications|shop/web
- name: the form of a line
  data:
    policy.csv: "p,tight,applications,get,*/*,allow\r\n\t  p,   wide,\tapplications,  get,  */*,  allow  \np, after , applications, get, */*, allow\ng, \"cn=ops,dc=example\", role:readonly\ng, org:my team, role:readonly\np, loud, applications, get, */*, Allow\np, noted, applications, get, */*, allow # why\n  # g, hidden, role:admin\n"
  cases:
    - Yes|tight|get|applications|shop/web
    - Yes|wide|get|applications|shop/web
    - No|after|get|applications|shop/web
    - Yes|after |get|applications|shop/web
    - Yes|cn=ops,dc=example|get|applications|shop/web
    - Yes|org:my team|get|applications|shop/web
    - No|loud|get|applications|shop/web
    - No|noted|get|applications|shop/web
    - No|hidden|get|applications|shop/web
- name: chains and circles
  data:
    policy.csv: |
      g, r0, r1
      g, r1, r2
      g, r2, r3
      g, r3, r4
      g, r4, r5
      g, r5, r6
      g, r6, r7
      g, r7, r8
      g, r8, r9
      g, r9, r10
      g, r10, r11
      p, r11, applications, get, */*, allow
      g, hen, egg
      g, egg, hen
      p, egg, projects, get, farm, allow
  cases:
    - Yes|r2|get|applications|shop/web
    - Yes|r1|get|applications|shop/web
    - No|r0|get|applications|shop/web
    - Yes|hen|get|projects|farm
    - No|hen|get|projects|shop
- name: regular expressions
  data:
    policy.matchMode: regex
    policy.csv: |
      p, loose, applications, get, shop/web, allow
      p, exact, ^applications$, ^(get|sync)$, ^shop/web-\d+$, allow
      p, wide, .*, .*, .*, allow
      p, wide, applications, ^delete, ^bank/, deny
      p, cased, applications, get, (?i)^SHOP/, allow
      p, counted, applications, get, "^shop/[a-z]{2,3}$", allow
      p, broken, applications, get, .*, allow
      p, broken, applications, sync, .*, allow
      p, broken, applications, sync, *, allow
  cases:
    - Yes|loose|get|applications|shop/web
    - Yes|loose|get|applications|workshop/website
    - No|loose|get|applications|shop/db
    - Yes|exact|sync|applications|shop/web-12
    - No|exact|sync|applications|shop/web-12a
    - No|exact|delete|applications|shop/web-12
    - Yes|wide|invoke|extensions|metrics
    - No|wide|delete|applications|bank/db
    - No|wide|delete//Pod/bank/db-0|applications|bank/db
    - Yes|wide|delete|applications|shop/bank/db
    - Yes|cased|get|applications|shop/web
    - Yes|counted|get|applications|shop/web
    - No|counted|get|applications|shop/webs
    - Yes|broken|get|applications|shop/web
    - No|broken|sync|applications|shop/web
- name: an unknown mode
  data:
    policy.matchMode: exact
    policy.csv: p, ann, applications, get, shop/*, allow
  cases:
    - Yes|ann|get|applications|shop/web
    - No|ann|get|applications|workshop/web
