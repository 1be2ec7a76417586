-- One row per ask, candidate proxy and problem that keeps the pod off it, under the code of its cause.
with of_cards as (
    select ask, proxy, unnest(case
        when not is_counted then []
        when is_dark then [
            stack_code,
            case when role = 'unit' and due_cards < wanted then 'too-large' end
        ]
        when due = 0 then [if(is_dra, 'no-devices', 'wrong-resource')]
        when wanted <= free then []
        when wanted > due then [if(is_dra, 'no-devices', 'too-large')]
        else [
            case when offered < due and (wanted > offered or wanted <= free + due - offered) then case
                when is_failing then 'gpu-stack-failing'
                -- For five minutes after its plugin has gone, a node keeps its capacity.
                when offered = 0 and stack_code = 'gpu-stack-absent' and not is_dra
                    and 'device-plugin' in (select part from src_stack union select part from src_daemon_sets)
                    then stack_code
                else 'unhealthy-cards'
            end end,
            case when wanted > free + due - offered then if(is_dra, 'device-claim', 'cards-held') end
        ]
    end) as code
    from candidates
),

of_filters as (
    select
        ask,
        proxy,
        case
            when meaning = 'cordon' or key = 'node.kubernetes.io/unschedulable' then 'cordoned'
            when meaning = 'taint' and is_health and key like 'node.kubernetes.io/%' then 'node-not-ready'
            when meaning = 'taint' then if(is_health, 'unhealthy-cards', 'taint')
            -- The stack sets these labels, so they are missing while it is down.
            when meaning = 'selector' and is_dark and is_absent
                and regexp_matches(key, '^(nvidia|(beta\.)?amd)\.com/') then null
            when meaning like 'selector%' then 'selector'
            when meaning = 'port' then 'host-port'
            when meaning like 'volume%' then 'volume'
            when meaning = 'share' then case when due > 0 and wanted <= free then 'sharing' end
            when resource = unit then null
            when resource in (select unnest(resources) from ref_sharers)
                then case when due > 0 then 'sharing' end
            -- A plugin that is down takes its other resources with it.
            when resource like '%/%' and due = 0 and is_counted then null
            when is_hopeless then 'too-large'
            -- Whoever holds the cards holds CPU and memory with them.
            when not (is_counted and wanted > free and due > 0) then 'other-resource'
        end as code,
        coalesce(taint, refusal, lack) as detail,
        key,
        resource
    from candidates
    inner join (select * from fit_obstacles where stage >= 0) using (ask, proxy)
),

everything as (
    from of_cards
    union all by name
    from of_filters
    union all by name
    select ask, proxy, 'pod-affinity' as code
    from (select ask, node as proxy from peer_bars)
    semi join candidates using (ask, proxy)
    union all by name
    select ask, proxy, 'node-not-ready' as code, 'NotReady' as detail
    from candidates
    semi join (select node as proxy from src_nodes where not is_ready) using (proxy)
)

select
    everything.* replace (if(code = 'no-devices', 'device-claim', code) as code),
    if(code = 'no-devices', 10, weight) as weight
from everything
left join (select code, weight from cause_codes) using (code)
where code is not null
-- A node that is down says nothing of its stack.
qualify not (
    code in ('gpu-stack-failing', 'gpu-stack-absent', 'not-advertised')
    and bool_or(detail is not distinct from 'NotReady') over (partition by ask, proxy)
)
