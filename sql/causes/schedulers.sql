-- What only a scheduler's word, or its silence, can tell.
-- It tries volumes, affinity, claims and shares only on nodes that have room, so such a phrase is
-- a cause by itself. An earlier filter's is one only if it refused every node.
with reported as (
    select subject, text, meaning, names, case
        when meaning like 'volume%' then 'volume'
        when meaning like 'affinity%' then 'pod-affinity'
        when meaning like 'claim%' then 'device-claim'
        when meaning = 'share-refused' then 'sharing'
        when len(meanings) > 1 or has_room then null
        when meaning = 'taint' and regexp_matches(text, 'not-ready|unreachable|pressure') then 'node-not-ready'
        when meaning in ('taint', 'selector') then meaning
        when meaning = 'cordon' then 'cordoned'
        when meaning = 'port' then 'host-port'
        when meaning = 'no-nodes' then 'no-gpu-node'
    end as code
    from src_said
    inner join (select subject, meanings, has_room, has_candidates, sees_all_nodes, ask from verdicts) using (subject)
    where list_contains(meanings, meaning) and (is_verdict or reason = 'FilteringFailed')
        and subject not in (select subject from blocked)
        and (has_candidates or not sees_all_nodes or ask is null)
)

select
    subject,
    code,
    'reported' as basis,
    concat(
        format('Its scheduler says: {}.', string_agg(distinct text, ', ' order by text)),
        if(
            code = 'device-claim',
            ' Its selectors and constraints are not evaluated here.',
            ' The input does not show enough to check that.'
        )
    ) as summary,
    case when code = 'volume' then named(
        'PersistentVolumeClaim',
        min(namespace),
        coalesce(min(claims), list(distinct names[1]) filter (meaning like 'volume-claim%'), [])
    ) when code = 'device-claim' then min(device_claims) end as objects,
    if(
        code = 'device-claim',
        'Put the case to a real scheduler with `ghostgpu replay`.',
        'Give `why` this dump, or run it on the cluster itself.'
    ) as advice,
    case when code <> 'device-claim' then replace(the_dump(), 'events', if(code = 'volume', 'events,pvc,pv,storageclasses', 'events')) end
        as command
from reported
inner join (select subject, namespace, ask from src_subjects) using (subject)
left join (select ask, list(claim order by claim) as claims from src_ask_volumes group by ask) using (ask)
left join (
    select subject, list(distinct { 'kind': kind, 'namespace': namespace, 'name': claim }) as device_claims
    from src_subjects
    inner join src_device_needs using (ask)
    where claim is not null
    group by subject
) using (subject)
where code is not null
group by subject, code

union all by name

select
    subject,
    'no-scheduler' as code,
    'inferred' as basis,
    concat(
        format('Its scheduler, {}, has never answered it', scheduler),
        if(has_scheduler_spoken, ', though it would fit.', ', and has placed no other pod.')
    ) as summary,
    'See that a scheduler of that name is running, or leave schedulerName out.' as advice,
    'kubectl get leases -A' as command,
    not has_scheduler_spoken as is_first
from verdicts
where state = 'pending' and form is null and not (is_answered or is_held_back)
    and subject not in (select subject from src_holds)
    and ask not in (select ask from src_ask_volumes where is_provisioning or state like 'volume-%')
    and ask not in (select ask from src_device_needs where lack = 'claim')
    and (not has_scheduler_spoken or (has_room and not is_fresh and queue is null))
