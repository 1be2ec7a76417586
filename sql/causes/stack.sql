-- The GPU stack is failing or absent on nodes that would otherwise do, or nothing shows why they
-- offer no cards.
with nodes as (
    select distinct subject, ask, code, basis, proxy, node, name
    from blocked
    inner join like_nodes using (proxy)
    where code in ('gpu-stack-failing', 'gpu-stack-absent', 'not-advertised')
),

faults as (
    select
        nodes.*,
        faults.* exclude (node, code, name),
        faults.name as pod,
        greatest(cards, due_cards) as cards,
        product,
        is_dra,
        offered
    from nodes
    inner join stack_faults as faults using (node)
    inner join (select node, cards, due_cards, product from card_nodes) using (node)
    left join (select ask, proxy, is_dra, offered from candidates) using (ask, proxy)
),

-- Where a paste shows no node, a failing pod of the stack is still the likeliest cause.
unplaced as (
    select subject, 'gpu-stack-failing' as code, 'inferred' as basis, stack.node_name as name,
        stack.name as pod, stack.namespace, step, title, stack.trouble, container, has_restarted, waits_for
    from src_subjects as subjects
    cross join src_stack as stack
    left join (select subject, meanings, has_candidates from verdicts) using (subject)
    where stack.trouble is not null and case
        -- KAI shares a card only once this pod holds it.
        when part = 'reservation' then subjects.ask in (select ask from src_ask_shares where system = 'kai')
            and subject not in (select subject from blocked)
        when part in ('feature-discovery', 'labeller') then false
        when subjects.node_name is not null then subjects.node is null and stack.node_name = subjects.node_name
        else state = 'pending' and (stack.node is null or ask is null)
            and subject not in (select subject from blocked)
            and (meanings = [] or list_contains(meanings, 'short-of-cards'))
    end
    qualify dense_rank() over (partition by subject order by waits_for is not null, step) = 1
),

failing as (
    select
        subject,
        max(basis) as basis,
        sorted_set(name) as names,
        sum(cards) filter (offered = 0) as dark_cards,
        min(product) as product,
        bool_or(others > 0) as holds_others_up,
        first({
            'title': title, 'trouble': trouble, 'waits_for': waits_for, 'pod': pod,
            'namespace': namespace, 'container': container, 'has_restarted': has_restarted
        } order by waits_for is not null, name) as worst,
        list({ 'kind': 'Pod', 'namespace': namespace, 'name': pod } order by waits_for is not null, name)[:200]
            as objects
    from (
        select * from faults where code = 'gpu-stack-failing'
        union all by name
        select * from unplaced
    )
    group by subject
),

-- The DaemonSet to blame is the first that should have a pod there and has none. One whose selector
-- does not match waits for a label, so the labeller goes before it.
daemon_sets as (
    select
        subject,
        faults.node,
        daemons.namespace,
        daemons.name as daemon_set,
        daemons.part,
        min(taint) filter (key not like 'node.kubernetes.io/%') as taint,
        min(lack) filter (meaning = 'selector') as label
    from faults
    inner join src_daemon_sets as daemons on not list_contains(parts, daemons.part)
    left join fit_obstacles as obstacles on obstacles.ask = daemons.ask and obstacles.proxy = faults.proxy
    where code = 'gpu-stack-absent'
        and daemons.part in ('labeller', 'driver', if(is_dra, 'dra-driver', 'device-plugin'))
    group by subject, faults.node, daemons.namespace, daemons.name, daemons.part
),

blamed as (
    select subject, first(daemon_sets order by label is not null, taint is null, part <> 'labeller', part = 'driver', node, daemon_set) as blamed
    from daemon_sets
    group by subject
),

dark as (
    select
        subject,
        code,
        max(basis) as basis,
        list(name order by node) as names,
        sum(cards) as cards,
        bool_or(is_dra) as is_dra,
        bool_and(is_seen) as is_seen,
        first(parts order by node) as parts
    from faults
    where code <> 'gpu-stack-failing'
    group by subject, code
)

select
    subject,
    'gpu-stack-failing' as code,
    basis,
    concat(
        sentence(worst.title), ' is ', worst.trouble,
        case when names <> ['unknown'] then ' on ' || nodes_named(names) end,
        case when dark_cards > 0 then format(
            ', so {} {} not offered', number_of(dark_cards, concat(product || ' ', 'card')), if(dark_cards = 1, 'is', 'are')
        ) end,
        '.',
        ' It is checking ' || worst.waits_for || ', which does not work there.',
        case when holds_others_up then ' The later parts of the stack wait for it.' end
    ) as summary,
    objects,
    'Read why it fails.' as advice,
    if(
        worst.has_restarted or worst.trouble like '%running%' or worst.trouble like 'still%',
        concat(
            format('kubectl logs -n {} {}', worst.namespace, worst.pod),
            ' -c ' || nullif(worst.container, ''),
            case when worst.has_restarted then ' --previous' end
        ),
        format('kubectl describe -n {} pod/{}', worst.namespace, worst.pod)
    ) as command
from failing

union all by name

select
    subject,
    code,
    if(blamed is null, 'inferred', basis) as basis,
    concat(
        format(
            'No {} runs on {}, so {} cards are not offered.',
            case when list_has_any(parts, ['device-plugin', 'dra-driver']) then 'driver'
                when is_dra then 'DRA driver' else 'device plugin' end,
            nodes_named(names),
            if(len(names) = 1, 'its', 'their')
        ),
        case
            when blamed is null then ' No DaemonSet that ghostgpu knows would put one there.'
            else concat(
                ' DaemonSet ', blamed.daemon_set,
                case when blamed.part = 'labeller' then ', which sets the labels that the stack waits for,' end,
                coalesce(
                    ' needs ' || blamed.label || '.',
                    ' does not tolerate the taint ' || blamed.taint || '.',
                    ' should have a pod there, and has none.'
                )
            )
        end
    ) as summary,
    named('Node', null, names)
        || if(blamed is null, [], named('DaemonSet', blamed.namespace, [blamed.daemon_set])) as objects,
    case
        when blamed is null then 'Install the device plugin, or see why its operator has not.'
        when blamed.label is not null then 'Give the node that label, or see why it has not got it.'
        when blamed.taint is not null then 'Give the DaemonSet that toleration.'
        else 'See why the DaemonSet makes no pod.'
    end as advice,
    coalesce(
        'kubectl describe -n ' || blamed.namespace || ' daemonset/' || blamed.daemon_set,
        'kubectl get daemonsets -A'
    ) as command
from dark
left join blamed using (subject)
where code = 'gpu-stack-absent'

union all by name

select
    subject,
    code,
    basis,
    format(
        '{} cards and {} none. {}',
        nodes_named(names) || if(len(names) = 1, ' has', ' have'),
        if(len(names) = 1, 'offers', 'offer'),
        if(
            plugin is null,
            'The input does not show the pods of the GPU stack.',
            'The plugin is running, so only its log will say why; often the container runtime is not set up for the cards.'
        )
    ) as summary,
    named('Node', null, names) as objects,
    if(plugin is null, 'See which pods are on the node.', 'Read the plugin''s log.') as advice,
    coalesce(
        'kubectl logs -n ' || plugin.namespace || ' ' || plugin.name || ' --all-containers',
        'kubectl get pods -A --field-selector spec.nodeName=' || names[1]
    ) as command
from dark
left join (
    select node_name, min({ 'namespace': namespace, 'name': name }) as plugin
    from src_stack
    where part in ('device-plugin', 'dra-driver')
    group by node_name
) on node_name = names[1]
where code = 'not-advertised'
