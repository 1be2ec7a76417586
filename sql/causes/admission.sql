-- What keeps a workload's pods from being made, or from being offered to a scheduler.
with exceeded as (
    select subject, namespace, quota, resource, wanted, hard, used, pending, pods
    from src_quotas
    inner join src_subjects using (subject)
    where used + wanted * if(state = 'asked' or is_suspended, pods, 1) > hard
    qualify row_number() over (partition by subject order by resource not like '%/%', quota, key) = 1
),

refusals as (
    select subject, namespace, meaning, text, names
    from src_said
    inner join (select subject, namespace from src_subjects where state = 'unmade') using (subject)
    where reason like '%Creat%'
    qualify row_number() over (partition by subject order by meaning is null, meaning, text) = 1
)

select
    subject,
    if(queue is null, 'suspended', 'unknown') as code,
    'observed' as basis,
    concat(
        case
            when is_suspended then 'It is suspended'
            when gates = [''] then 'It waits at a scheduling gate'
            else 'It waits at the scheduling gate ' || array_to_string(gates, ', ')
        end,
        coalesce(
            ' until ' || queue || ' admits it, and the input does not show its queues.',
            ', and it names no queue that would release it.'
        )
    ) as summary,
    case
        when queue is not null then 'Read the conditions of its Workload.'
        when is_suspended then 'Resume it, if nothing else is meant to.'
        else 'Find the controller that owns the gate, and see that it runs.'
    end as advice,
    case
        when queue is not null then 'kubectl describe workloads.kueue.x-k8s.io -n <namespace>'
        when is_suspended then 'kubectl patch -n <namespace> <workload> --type=merge -p {"spec":{"suspend":false}}'
        else 'kubectl get -n <namespace> pod/<pod> -o yaml'
    end as command,
    true as is_first,
    case when queue is not null then 'queue' end as gate
from (select * replace (case when queue = 'Kueue' then queue end as queue) from verdicts)
where is_held_back and (queue is null or not list_has_any(meanings, ['queue-full', 'queue-too-small']))

union all by name

select
    subject,
    'resource-quota' as code,
    'observed' as basis,
    concat(
        format(
            'ResourceQuota {} allows {} and {} in use, so it refuses {} for {}.',
            quota,
            quantity(resource, hard),
            if(used = 0, 'none is', bare_quantity(resource, used) || if(used = 1, ' is', ' are')),
            if(used + wanted > hard, 'a pod that asks', format('some of the {} pods, which each ask', pods)),
            bare_quantity(resource, wanted)
        ),
        case when pending <> [] then format(' Pending pods count against it too: {}.', some_of(pending)) end
    ) as summary,
    named('ResourceQuota', namespace, [quota]) || named('Pod', namespace, pending) as objects,
    if(pending = [], 'Raise the quota, or wait for a pod to end.', 'Raise the quota, or delete a Pending pod that uses it.')
        as advice,
    'kubectl describe -n <namespace> resourcequota/' || quota as command
from exceeded

union all by name

select
    subject,
    if(meaning like 'quota%', 'resource-quota', 'create-refused') as code,
    'reported' as basis,
    coalesce(
        'The API server refuses its pods: ' || text || '.',
        'The API server refuses its pods, in words that only --private shows.'
    ) as summary,
    case when meaning like 'quota%' then named('ResourceQuota', namespace, names[:1]) end as objects,
    'Read the whole refusal.' as advice,
    'kubectl get events -n <namespace> --field-selector type=Warning' as command
from refusals
anti join exceeded using (subject)

union all by name

select
    subject,
    'create-refused' as code,
    'observed' as basis,
    format('It names {}, which does not exist, so the API server refuses its pods.', missing_class) as summary,
    'Create the class, or name one that exists.' as advice,
    'kubectl get ' || lower(split_part(missing_class, ' ', 1)) || 'es' as command
from src_subjects
where missing_class is not null and state in ('unmade', 'asked')
