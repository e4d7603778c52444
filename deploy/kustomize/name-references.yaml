# Lets namePrefix and nameSuffix rename a template in the pools that refer to it.
nameReference:
  - group: poolwright.dev
    kind: NodeTemplate
    fieldSpecs:
      - group: poolwright.dev
        kind: NodePool
        path: spec/templateRef/name
