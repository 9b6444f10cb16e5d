export default { experimental: { agentUpgrade: false } };
