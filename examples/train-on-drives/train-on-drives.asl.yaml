Comment: Syncs and preprocesses each new drive that passes its check, and then trains.
QueryLanguage: JSONata
StartAt: Refresh
States:
  Refresh:
    Type: Task
    Resource: arn:dandori:states:::catalog:refresh
    Arguments: {}
    Assign:
      named: "{% [$states.input.drives] %}"
    Next: Find new drives

  # The marker gives the objects that are new since this workflow last succeeded.
  Find new drives:
    Type: Map
    ItemReader:
      Resource: arn:dandori:states:::catalog:find
      Arguments: {dataset: drives, glob: "*/**", marker: train-on-drives}
    ItemSelector: "{% $split($states.context.Map.Item.Value.key, '/')[1] %}"
    ItemBatcher: {MaxItemsPerBatch: 5000}
    ItemProcessor:
      ProcessorConfig: {Mode: DISTRIBUTED, ExecutionType: EXPRESS}
      StartAt: Name drives
      States:
        Name drives:
          Type: Pass
          Output: {drives: "{% $distinct($states.input.Items) %}"}
          End: true
    Output: "{% [$distinct($append($named, $states.result.drives))] %}"
    Next: Each drive

  Each drive:
    Type: Map
    MaxConcurrency: 20
    ItemProcessor:
      StartAt: Check
      States:
        # A drive that is still being uploaded passes with a note, so those count here too.
        Check:
          Type: Task
          Resource: arn:dandori:states:::catalog:check
          Arguments: {datasets: ["{% 'drives/' & $states.input %}"], limit: 10}
          Assign: {drive: "{% $states.input %}"}
          Output: "{% [$states.result.findings[severity = 'problem' or rule = 'siblings'].message] %}"
          Next: Passes?
        Passes?:
          Type: Choice
          Choices:
            - {Condition: "{% $count($states.input) = 0 %}", Next: Sync}
          Default: Hold back
        Hold back:
          Type: Succeed
          Output: {held: {drive: "{% $drive %}", why: "{% $join($states.input, '; ') %}"}}
        Sync:
          Type: Task
          Resource: arn:dandori:states:::catalog:sync
          Arguments:
            dataset: "{% 'drives/' & $drive %}"
            path: "{% 'cluster/drives/' & $drive %}"
            limit: 10
          Next: Whole?
        Whole?:
          Type: Choice
          Choices:
            - {Condition: "{% $states.input.whole %}", Next: Preprocess}
          Default: Incomplete
        Incomplete:
          Type: Fail
          Error: CopyIncomplete
          Cause: "{% $drive & ($states.input.fits ? ' lacks objects' : ' does not fit') %}"
        Preprocess:
          Type: Task
          Resource: arn:aws:states:::batch:submitJob.sync
          Arguments:
            JobName: preprocess
            JobQueue: cpu
            JobDefinition: preprocess
            ContainerOverrides:
              Environment: [{Name: DRIVE, Value: "{% $drive %}"}]
            # Again if it was preempted or its node was lost, but not if it failed by itself.
            RetryStrategy:
              Attempts: 3
              EvaluateOnExit:
                - {OnStatusReason: "Host EC2*", Action: RETRY}
                - {OnReason: "*", Action: EXIT}
          Output: {ready: "{% $drive %}"}
          End: true
    Output:
      ready: "{% [$states.result.ready] %}"
      held: "{% [$states.result.held] %}"
    Next: Anything new?

  Anything new?:
    Type: Choice
    Choices:
      - {Condition: "{% $count($states.input.ready) > 0 %}", Next: Train}
    Default: Done

  Train:
    Type: Task
    Resource: arn:aws:states:::batch:submitJob.sync
    Arguments: {JobName: train, JobQueue: gpu, JobDefinition: train}
    Output: "{% $states.input %}"
    Next: Done

  Done:
    Type: Succeed
