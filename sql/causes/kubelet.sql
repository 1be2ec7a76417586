-- The pod has a node, and the kubelet has refused it or not yet started it.
with said as (
    select
        subject,
        first(text order by meaning = 'rejected-by-plugin', text) filter (meaning <> 'other') as text,
        min(reason) filter (reason like 'Failed%') as failure
    from src_said
    where not (is_verdict or regexp_matches(reason, 'Schedul|Scale|Nominated|Filtering'))
    group by subject
)

select
    subject,
    if(state = 'rejected', 'kubelet-rejected', 'starting') as code,
    if(state = 'rejected', 'reported', 'observed') as basis,
    concat(
        if(state = 'rejected', 'The kubelet', 'It is placed'),
        case when node_name <> 'unknown' then if(state = 'rejected', ' of ', ' on ') || node_name end,
        case
            when state = 'rejected' then concat(' refused it', ' with ' || nullif(reason, 'other'))
            else concat(' and holds its cards, but ', case
                when trouble like 'still%' then 'is ' || trouble
                when is_init then 'an init container is ' || trouble
                when regexp_matches(trouble, 'Image') then format('waits for its image ({})', trouble[4:])
                when failure in ('FailedMount', 'FailedAttachVolume') then 'waits for a volume to be mounted'
                when failure = 'FailedPrepareDynamicResources' then 'waits for its devices to be prepared'
                when failure = 'FailedCreatePodSandBox' then 'its sandbox cannot be made'
                else coalesce('is ' || trouble, 'has not started')
            end)
        end,
        ': ' || text,
        '.',
        case when reason = 'TopologyAffinityError'
            then ' Its topology policy wants the cards, CPUs and memory on one NUMA node, which the scheduler does not know.'
        end
    ) as summary,
    case when node_name <> 'unknown' then named('Node', null, [node_name]) end as objects,
    case
        when reason = 'TopologyAffinityError' then 'Ask for what one NUMA node has, or relax the kubelet''s topologyManagerPolicy.'
        when is_init and state = 'starting' then 'Read the init container''s log.'
        else 'Read the kubelet''s own words.'
    end as advice,
    if(
        is_init and state = 'starting' and not regexp_matches(trouble, 'Image'),
        'kubectl logs -n <namespace> pod/<pod> --all-containers --ignore-errors',
        'kubectl describe -n <namespace> pod/<pod>'
    ) as command
from src_subjects
left join said using (subject)
where state in ('rejected', 'starting')
