mocks:
  Refresh: {return: {}}
  Find new drives:
    items: [{key: drives/a/camera/0.raw}, {key: drives/a/steering.csv}, {key: drives/b/camera/0.raw}]
  Check: {return: {ok: true, findings: []}}
  Sync: {return: {whole: true, fits: true}}
  Preprocess: {return: {Status: SUCCEEDED}}
  Train: {return: {Status: SUCCEEDED}}

cases:
  - name: each new drive is preprocessed once, and then the model is trained
    expect:
      output: {ready: [a, b], held: []}
      visits: {Preprocess: 2, Train: 1}

  - name: a drive that is still being uploaded is held back
    mocks:
      Check:
        - when: {datasets: [drives/b]}
          return: {ok: true, findings: [{rule: siblings, severity: note, message: lacks steering.csv}]}
        - return: {ok: true, findings: []}
    expect:
      output: {ready: [a], held: [{drive: b, why: lacks steering.csv}]}

  - name: with nothing new, nothing is trained
    mocks:
      Find new drives: {items: []}
    expect:
      output: {ready: [], held: []}
      visits: {Train: 0}

  - name: a drive that does not fit fails the run, so that the next one sees it again
    mocks:
      Sync: {return: {whole: false, fits: false}}
    expect:
      error: CopyIncomplete
      cause: does not fit
